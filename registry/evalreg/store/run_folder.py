"""A saved run: how it was asked for, its rows, a result for each, and the summary."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import orjson
from filelock import FileLock, Timeout

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import refuse, unreadable
from evalreg.foundation.scratch import scratch_folder
from evalreg.foundation.text import shell_word
from evalreg.store.red_team import with_measure, with_result
from evalreg.store.result import Record
from evalreg.store.summary import SUMMARY, Summary
from evalreg.store.versioned import write_json

_T = TypeVar("_T")
_TIME_IN_NAME = "%Y%m%d-%H%M%S"


@dataclass(frozen=True)
class RunFolder:
    """The folder that holds one run."""

    path: Path

    @property
    def rows_file(self) -> Path:
        """The rows as the evaluators saw them, line for line with `results_file`."""
        return self.path / "rows.jsonl"

    @property
    def results_file(self) -> Path:
        return self.path / "results.jsonl"

    @property
    def summary_file(self) -> Path:
        return self.path / "summary.json"

    @property
    def state_file(self) -> Path:
        """How the run was asked for, and what was sent to which project. It is written first."""
        return self.path / "run.json"

    @property
    def sent_file(self) -> Path:
        """While a run is pending: the id, hash and fault of each line of `rows_file`."""
        return self.path / "sent.jsonl"

    @property
    def sent_rows_file(self) -> Path:
        """While a pending run is being ended: its rows as they were sent, with no reply yet."""
        return self.path / "sent-rows.jsonl"

    @property
    def answers_file(self) -> Path:
        """Each reply of the target, added as it arrived."""
        return self.path / "answer-log.jsonl"

    @property
    def bill_file(self) -> Path:
        """While a run is unfinished: each call that this machine made, and what it took."""
        return self.path / "bill.jsonl"

    @property
    def files(self) -> tuple[Path, ...]:
        """All of a run's files, from the one that ends it to the one that starts it."""
        # Only a run from before 0.3.0 has `worst.jsonl`.
        graded = (self.summary_file, self.results_file, self.path / "worst.jsonl", self.rows_file)
        return (*graded, *self._passing_files, self.answers_file, self.state_file)

    @property
    def _passing_files(self) -> tuple[Path, ...]:
        return self.sent_rows_file, self.sent_file, self.bill_file

    @classmethod
    def under(cls, parent: Path, name: str) -> "RunFolder":
        """Return a new folder, named by the time and `name`."""
        slug = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
        return cls(parent / f"{datetime.now(UTC):{_TIME_IN_NAME}}-{slug}-{os.urandom(2).hex()}")

    @property
    def shown(self) -> str:
        """The folder as a word of a command."""
        return shell_word(display(self.path))

    def has_run(self) -> bool:
        """Whether a run was started here. One of 0.2.0 may have nothing but its answers."""
        is_saved = os.path.isfile(self.summary_file) or os.path.isfile(self.answers_file)
        return is_saved or self.has_state()

    def has_state(self) -> bool:
        return _stored(self.state_file, "ticket_version") is not None

    def is_pending(self) -> bool:
        """Whether the run is saved for a project, and has yet to be collected."""
        return bool(_stored(self.summary_file, "pending"))

    def is_finished(self) -> bool:
        return self.summary_file.exists() and not self.is_pending()

    def time(self) -> datetime:
        """Return when the run started. A copy changes a file's time, so that is the last resort."""
        stored = _stored(self.summary_file, "time") or _stored(self.state_file, "origin", "time")
        with suppress(ValueError, TypeError):
            return datetime.fromisoformat(stored).astimezone(UTC)
        with suppress(ValueError):
            return datetime.strptime(self.path.name[:15], _TIME_IN_NAME).replace(tzinfo=UTC)
        return self.written()

    def written(self) -> datetime:
        for file in self.files:
            with suppress(OSError):
                return datetime.fromtimestamp(file.stat().st_mtime, UTC)
        return datetime.fromtimestamp(0, UTC)

    def how_to_resume(self) -> str:
        """Return the command in backticks, with what it must be given that was not saved."""
        command, unsaved = (_stored(self.state_file, "request", k) for k in ("command", "unsaved"))
        name = _stored(self.state_file, "origin", "environment")
        if command == "monitor":
            return "a new `evalreg monitor`"
        env = f" --env {name}" if name else ""
        again = f", given the same {' and '.join(unsaved)} again" if unsaved else ""
        return f"`evalreg {command or 'score'} --resume {self.shown}{env}`{again}"

    @contextmanager
    def claimed(self, *, wait: float = 0) -> Iterator[None]:
        """Make the folder, and keep every other command from writing to it meanwhile."""
        is_new, lock = not self.path.exists(), self.path / ".lock"
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            claim = FileLock(lock).acquire(timeout=wait)
        except Timeout:
            message = f"another process is working on the run in {display(self.path)}"
            raise EvalregError(message, "let it finish, or stop it first") from None
        with claim:
            try:
                yield
            finally:
                with suppress(OSError):
                    if not self.has_run():
                        lock.unlink()
                    if is_new:
                        self.path.rmdir()

    @contextmanager
    def draft(self) -> Iterator["RunFolder"]:
        """Yield a folder whose files then move to this one, unless an error is raised first."""
        with scratch_folder(self.path) as path:
            yield (draft := RunFolder(path))
            replaces_rows = draft.rows_file.exists() and self.rows_file.exists()
            if replaces_rows and self.is_pending() and not self.sent_rows_file.exists():
                # After a kill before the summary, the run is collected again from these.
                self.rows_file.replace(self.sent_rows_file)
            # The summary goes last, since it vouches for the others.
            for file in filter(Path.exists, reversed(draft.files)):
                file.replace(self.path / file.name)
        if self.is_finished():
            for file in self._passing_files:
                file.unlink(missing_ok=True)

    def save(self, summary: Summary) -> None:
        write_json(self.summary_file, summary.to_dict())

    def summary(self) -> Summary:
        """Return the summary of a finished or pending run. Raises `EvalregError` for any other."""
        if self.has_run() and not self.summary_file.exists():
            hint = f"if it has stopped, finish it with {self.how_to_resume()}"
            raise EvalregError(f"the run in {display(self.path)} is unfinished", hint)
        return with_measure(replace(SUMMARY.load(self.summary_file), folder=self.path))

    def records(self, only: Container[int] | None = None) -> Iterator[Record]:
        """Yield each line of `results_file`, in dataset order, without keys that are unknown.

        `only` has the numbers of the lines that are wanted, counted from 1.
        """
        return _read_lines(self.results_file, self.record_reader(), only)

    def record_reader(self) -> Callable[[bytes], Record]:
        """Return what makes a record of a line of `results_file`."""
        decode, file = msgspec.json.Decoder(Record).decode, self.summary_file
        if _stored(file, "red_team") and not _stored(file, "criteria"):
            return lambda line: with_result(decode(line))
        return decode

    def rows(self, only: Container[int] | None = None) -> Iterator[Json]:
        return _read_lines(self.rows_file, _object, only)

    def report_urls(self) -> list[str]:
        """Return the portal's links to this run. They hold the subscription id."""
        parts = _stored(self.state_file, "parts") or []
        return [part["report_url"] for part in parts if part.get("report_url")]


def _stored(file: Path, *keys: str) -> Any:
    """Return one value of a JSON file, or None, for a listing that no damaged run may stop."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return reduce(getitem, keys, orjson.loads(file.read_bytes().removeprefix(BOM_UTF8)))
    return None


def _read_lines(
    path: Path, decode: Callable[[bytes], _T], only: Container[int] | None = None
) -> Iterator[_T]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if only is not None and number not in only:
                    continue
                try:
                    value = decode(line)
                except ValueError:
                    refuse("E013", "is damaged", "run the suite again", path, number)
                yield value
    except OSError as error:
        unreadable(path, error)


def _object(line: bytes) -> Json:
    value = orjson.loads(line)
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value
