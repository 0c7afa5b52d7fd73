"""`run.json`: what was sent to which project, so that any later process can finish the run."""

import json
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from evalreg.definition import Json
from evalreg.diagnostics import display
from evalreg.errors import EvalregError
from evalreg.files import Document, read_json, refuse, write_atomically
from evalreg.lock import Lock
from evalreg.suites.binding import Binding, bind, pins_of
from evalreg.suites.run_folder import RunFolder
from evalreg.suites.suite import Suite
from evalreg.suites.summary import Summary

TICKET_VERSION = 1


@dataclass
class Part:
    """One run in the project. It is noted before it is sent, and found again by its `key`."""

    key: str
    eval_id: str
    run_id: str | None = None
    report_url: str | None = None


@dataclass
class Ticket:
    """The suite and its pins are copies, so that editing either changes no run under way."""

    id: str
    environment: str | None
    suite: str
    suite_file: str
    suite_text: str
    only: list[str]
    lock: Json
    judge: str | None
    retries: int
    baseline: str | None = None
    dataset: str = ""
    rows: int = 0
    columns: list[str] | None = None
    #: The registered dataset that holds exactly these rows, if there is one.
    file_id: str | None = None
    repeated_calls: int = 0
    parts: list[Part] = field(default_factory=list)

    @classmethod
    def load(cls, folder: RunFolder) -> "Ticket":
        path = folder.ticket_file
        if not path.exists():
            message = f"{display(folder.path)} was scored here, and has no run in a project"
            raise EvalregError(message, "show it with `evalreg report`")
        data = read_json(path).data
        try:
            if data.pop("ticket_version") > TICKET_VERSION:
                refuse("E011", "a newer evalreg started this run", "upgrade evalreg", path)
            return cls(**data | {"parts": [Part(**part) for part in data["parts"]]})
        except (AttributeError, KeyError, TypeError):
            refuse("E013", "is damaged", "run the suite again", path)

    def save(self, folder: RunFolder) -> None:
        data = {"ticket_version": TICKET_VERSION, **asdict(self)}
        write_atomically(folder.ticket_file, json.dumps(data, indent=2) + "\n")

    def pinned(self, folder: RunFolder) -> Lock:
        return Lock.parse(json.dumps(self.lock), folder.ticket_file)

    def binding(self, folder: RunFolder) -> Binding:
        document = Document(Path(self.suite_file), self.suite_text, tomllib.loads(self.suite_text))
        suite = Suite.of(document).only(self.only)
        pins = pins_of(suite, self.pinned(folder))
        return bind(
            suite, pins, None if self.columns is None else frozenset(self.columns), self.judge
        )

    def pending_summary(self, folder: RunFolder) -> Summary:
        """Return the summary of a run that has not been collected."""
        pending = {
            "folder": display(folder.path),
            "eval_id": self.parts[0].eval_id if self.parts else None,
            "run_ids": [part.run_id for part in self.parts if part.run_id],
        }
        return Summary(self.suite, None, self.rows, pending=pending, folder=folder.path)
