"""`run.json`: how a run was asked for, where it came from, and what was sent to which project."""

import os
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from evalreg.catalog.git import Git
from evalreg.context import Context
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.run.request import DEFAULT_RETRIES, RunRequest
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import ChosenBy, Partial, Pending, Summary
from evalreg.store.versioned import Format, write_json
from evalreg.suite.spec import SuiteSpec


@dataclass
class Origin:
    """What a summary records of how its run was started."""

    time: str | None = None
    commit: str | None = None
    environment: str | None = None
    target: str | None = None
    label: str | None = None
    suite_file: str | None = None
    #: Only a limit that left rows out, once that is known.
    limit: int | None = None
    left_out_criteria: list[str] = field(default_factory=list)
    left_out_composites: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    older_answers: int = 0

    def stamp(self, summary: Summary) -> Summary:
        """Return the summary with this origin, marked as partial if anything was left out."""
        limit = self.limit if self.limit and summary.rows >= self.limit else None
        left_out = self.left_out_criteria, self.left_out_composites
        partial = Partial(limit, *left_out, where=self.where, older_answers=self.older_answers)
        return replace(
            summary,
            time=self.time,
            commit=self.commit,
            environment=self.environment,
            target=self.target,
            label=self.label,
            suite_file=self.suite_file,
            partial=None if partial == Partial() else partial,
            warnings=list(dict.fromkeys([*self.warnings, *summary.warnings])),
        )


@dataclass
class Shaping:
    """What the suite did to the saved rows, so that `--answers` can apply today's settings."""

    columns: dict[str, str]
    defaults: Json
    #: The defaults for which the dataset has a column too.
    overridden: list[str]


@dataclass
class SubmittedRun:
    """One run in the project. It is noted before it is sent, and found again by its `key`."""

    key: str
    eval_id: str
    run_id: str | None = None
    report_url: str | None = None


@dataclass
class RunState:
    """What `run.json` holds: enough for any later process to finish the run."""

    id: str
    suite: str
    environment: str | None
    #: Before version 2, only a run in a project had this file, and it had no request.
    request: RunRequest | None = None
    origin: Origin = field(default_factory=Origin)
    shaping: Shaping | None = None
    #: The finished run whose failed calls this one asks again.
    resumed_from: str | None = None
    baseline: str | None = None
    baseline_chosen_by: ChosenBy = "name"
    trials: int = 1
    repeated_calls: int = 0
    # The rest is for a project. The suite and its pins are copies, so no edit changes the run.
    suite_file: str = ""
    suite_text: str = ""
    only: list[str] = field(default_factory=list)
    lock: Json | None = None
    judge: str | None = None
    #: The models behind each judge when the run was sent.
    judge_models: dict[str, list[str]] = field(default_factory=dict)
    retries: int = DEFAULT_RETRIES
    since: str | None = None
    #: When that window ended, by the project's clock.
    until: str | None = None
    #: Who answers, which an option may have changed from what the suite says. Empty if nobody.
    target: dict[str, str] | None = None
    dataset: str = ""
    rows: int = 0
    #: The registered dataset that holds exactly these rows, if there is one.
    file_id: str | None = None
    #: The `columns`, `parts` and `items_are_text` of the `RunInputs` that criteria were bound to.
    columns: list[str] | None = None
    reply_parts: list[str] | None = None
    only_words: bool = False
    parts: list[SubmittedRun] = field(default_factory=list)

    @classmethod
    def of(cls, context: Context, suite: SuiteSpec, request: RunRequest) -> Self:
        """Return the state of a run that starts now."""
        document = suite.document
        origin = Origin(
            datetime.now(UTC).isoformat(timespec="microseconds"),
            Git(context.root).ask("rev-parse", "--verify", "HEAD"),
            context.environment.name,
            next(iter(suite.target.who.values())) if suite.target else None,
            request.label,
            suite_file(context, suite),
            request.limit,
            list(suite.left_out),
            [name for name in document.data.get("composites", {}) if name not in suite.composites],
            where=list(request.where),
        )
        given = str(document.path) if os.path.isfile(document.path) else document.data
        saved = replace(request, suite=given).saved(context.root)
        name, environment = suite.name, origin.environment
        return cls(os.urandom(16).hex(), name, environment, saved, origin, trials=suite.trials)

    @staticmethod
    def load(folder: RunFolder) -> "RunState | None":
        return _STATE.load(folder.state_file) if folder.state_file.exists() else None

    def save(self, folder: RunFolder) -> None:
        write_json(folder.state_file, _STATE.to_dict(self))

    def pending_summary(self, folder: RunFolder) -> Summary:
        """Return the summary of a run that has not been collected."""
        pending: Pending = {
            "folder": display(folder.path),
            "eval_id": self.parts[0].eval_id if self.parts else None,
            "run_ids": [part.run_id for part in self.parts if part.run_id],
        }
        summary = Summary(self.suite, None, self.rows, pending=pending, folder=folder.path)
        return self.origin.stamp(replace(summary, trials=self.trials))


_STATE = Format(RunState, "ticket_version", 2)


def suite_file(context: Context, suite: SuiteSpec) -> str:
    """Return the suite's path from the root, which is the same in every checkout."""
    path = suite.folder.resolve() / suite.document.path.name
    try:
        return Path(os.path.relpath(path, context.root.resolve())).as_posix()
    except ValueError:
        # On Windows, there is no way from one drive to another.
        return path.as_posix()
