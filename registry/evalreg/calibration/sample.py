"""A sample of a run's rows as a table to label, with no sign of what the evaluators said."""

import csv
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalreg.calibration.cells import to_cell
from evalreg.calibration.labels import LABEL
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.reply.stored import in_plain_columns
from evalreg.reply.views import JUDGES_COPIES
from evalreg.store.saved_records import whole_rows
from evalreg.store.summary import Summary


@dataclass(frozen=True)
class LabelSheet:
    """A file of rows to label, with how many of them had passed and failed in their run."""

    path: Path
    passed: int
    failed: int


def write_sheet(summary: Summary, path: Path, rows: int) -> LabelSheet:
    """Write up to so many rows, with the run's own share of failures.

    More failures would flatter `tnr`, which the bar for release and the corrected rate rely on.
    """
    if path.suffix.lower() != ".csv":
        raise EvalregError(f"{display(path)} is not named as a CSV file", "end its name in `.csv`")
    if summary.pending or summary.red_team:
        raise EvalregError("this run has no rows to label", "choose a finished run of a dataset")
    if rows < 1:
        raise EvalregError(f"a sample of {rows} has no rows", "give 1 or more")
    # One run always gives the same sample.
    chance = random.Random(summary.dataset.get("digest", ""))
    passes, failures = _drawn(summary, rows, chance)
    chosen = chance.sample([*passes, *failures], len(passes) + len(failures))
    if not chosen:
        raise EvalregError("no row of this run got a verdict", "mend its errors, and run it again")
    columns = list(dict.fromkeys(column for row in chosen for column in row))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # Excel needs the mark to read UTF-8. Quotes keep a `;` from starting a cell of its own.
        with path.open("x", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow([*map(to_cell, columns), LABEL])
            writer.writerows([*map(to_cell, map(row.get, columns)), ""] for row in chosen)
    except FileExistsError:
        message = f"{display(path)} exists already, and may hold labels"
        raise EvalregError(message, "choose another file") from None
    return LabelSheet(path, len(passes), len(failures))


def _drawn(summary: Summary, rows: int, chance: random.Random) -> tuple[list[Json], list[Json]]:
    """Return the passing and the failing rows of a sample, drawn at random in flat memory."""
    drawn: dict[bool, list[Json]] = {True: [], False: []}
    seen = {True: 0, False: 0}
    for passed, row in _judged_rows(summary):
        seen[passed] += 1
        if len(drawn[passed]) < rows:
            drawn[passed].append(row)
        elif (place := chance.randrange(seen[passed])) < rows:
            drawn[passed][place] = row
    for each in drawn.values():
        chance.shuffle(each)
    failing = round(rows * seen[False] / max(sum(seen.values()), 1))
    if rows > 1 and all(seen.values()):
        failing = min(max(failing, 1), rows - 1)
    return drawn[True][: rows - min(failing, seen[False])], drawn[False][:failing]


def _judged_rows(summary: Summary) -> Iterator[tuple[bool, Json]]:
    """Yield each row that got a verdict in its first trial, with whether all were passes."""
    for (record, *_), columns in whole_rows(summary):
        verdicts = {result["passed"] for result in record["results"].values()} - {None}
        if verdicts:
            yield all(verdicts), _to_label(columns, record.get("answer"))


def _to_label(columns: Json, answer: str | None) -> Json:
    """Return a saved row less the judges' copies of its reply, and any label that it has."""
    row = in_plain_columns(columns, answer)
    return {k: v for k, v in row.items() if k not in JUDGES_COPIES and k.lower() != LABEL}
