"""A saved run: its rows, a result for each, the summary, and where it ran."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NotRequired, TypedDict

import orjson

from evalreg.definition import Json
from evalreg.diagnostics import display
from evalreg.errors import EvalregError
from evalreg.files import read_json, refuse, unreadable, write_atomically
from evalreg.suites.summary import SUMMARY_VERSION, Summary


class Result(TypedDict):
    """One criterion on one row. An error has no score and no verdict."""

    score: float | None
    passed: bool | None
    reason: str | None
    error: str | None


class Record(TypedDict):
    """One line of `results.jsonl`. `row` counts from 1; `answer` is what a target replied."""

    row: int
    id: str
    results: dict[str, Result]
    composites: NotRequired[dict[str, Result]]
    answer: NotRequired[str | None]


@dataclass(frozen=True)
class RunFolder:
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
    def ticket_file(self) -> Path:
        """What was sent to which project, so that a run can be attached to later."""
        return self.path / "run.json"

    @classmethod
    def create(cls, out: Path | None, runs: Path, suite: str) -> "RunFolder":
        """Make a folder for a new run. A finished run in `out` is replaced, and nothing else."""
        if out is None:
            slug = re.sub(r"[^A-Za-z0-9_-]+", "-", suite).strip("-")[:60]
            out = runs / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{slug}-{os.urandom(2).hex()}"
        folder = cls(out)
        files = (folder.summary_file, folder.results_file, folder.rows_file, folder.ticket_file)
        if any(file.exists() for file in files):
            folder._refuse_unless_replaceable()
        out.mkdir(parents=True, exist_ok=True)
        for file in files:
            file.unlink(missing_ok=True)
        return folder

    def _refuse_unless_replaceable(self) -> None:
        shown = display(self.path)
        try:
            earlier = self.summary()
        except EvalregError:
            message = f"{shown} holds files that a run would overwrite"
            raise EvalregError(message, "choose another `--out` folder") from None
        if earlier.pending:
            hint = (
                f"finish it with `evalreg run --attach {shown}`, or choose another `--out` folder"
            )
            raise EvalregError(f"{shown} belongs to a run that is still going", hint)

    @classmethod
    def find(cls, name: str | os.PathLike[str], runs: Path) -> "RunFolder":
        """Find a run by its path, its `summary.json`, its name under `runs`, or as `latest`."""
        given = Path(name)
        candidates = [given.parent if given.name == "summary.json" else given, runs / given]
        if str(name) == "latest":
            summaries = sorted(
                runs.glob("*/summary.json"), key=lambda each: each.stat().st_mtime_ns
            )
            candidates += [each.parent for each in summaries[-1:]]
        for candidate in candidates:
            if cls(candidate).summary_file.is_file():
                return cls(candidate)
        hint = "give a folder that `evalreg score` or `evalreg run` wrote, or `latest`"
        raise EvalregError(f"there is no saved run at `{name}`", hint)

    def save(self, summary: Summary) -> None:
        write_atomically(self.summary_file, json.dumps(summary.to_dict(), indent=2) + "\n")

    def summary(self) -> Summary:
        data = read_json(self.summary_file).data
        try:
            if data["summary_version"] > SUMMARY_VERSION:
                refuse(
                    "E011", "a newer evalreg wrote this run", "upgrade evalreg", self.summary_file
                )
            return Summary.from_dict(data, self.path)
        except (KeyError, TypeError, AttributeError):
            refuse("E013", "is not a run's summary", "run the suite again", self.summary_file)

    def records(self) -> Iterator[Record]:
        """Yield each row's results, in dataset order."""
        for number, record in enumerate(_read_lines(self.results_file), 1):
            if not record.keys() >= {"row", "id", "results"}:
                refuse(
                    "E013",
                    "is not a row's results",
                    "run the suite again",
                    self.results_file,
                    number,
                )
            yield record  # type: ignore[misc]

    def rows(self) -> Iterator[Json]:
        return _read_lines(self.rows_file)

    def report_urls(self) -> list[str]:
        """Return the portal's links to this run. They hold the subscription id."""
        if not self.ticket_file.exists():
            return []
        parts = read_json(self.ticket_file).data.get("parts", [])
        return [part["report_url"] for part in parts if part.get("report_url")]


def _read_lines(path: Path) -> Iterator[Json]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    value = orjson.loads(line)
                except orjson.JSONDecodeError:
                    value = None
                if not isinstance(value, dict):
                    refuse("E013", "is damaged", "run the suite again", path, number)
                yield value
    except OSError as error:
        unreadable(path, error)
