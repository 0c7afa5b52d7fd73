"""`report --where`: the rows of a saved run that meet some conditions, and their dataset lines."""

import re
from collections.abc import Iterator, Sequence

import orjson

from evalreg.datasets.exported import exported
from evalreg.datasets.where import Where
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import UNPRINTABLE, nearest, quoted
from evalreg.reports.saved_row import SavedRow, saved_rows
from evalreg.run.state import RunState
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Summary

#: The words of one kind are alternatives, as the values of one column are.
_KINDS = ({"failed", "errored"}, {"broke", "fixed"}, {"flaky"})
_WORDS = sorted(set[str]().union(*_KINDS))
_NOT_INERT = re.compile(f"{UNPRINTABLE.pattern}|(?<=#)#")


def select(summary: Summary, conditions: Sequence[str]) -> Iterator[SavedRow]:
    """Yield the rows that meet the conditions, in dataset order.

    Raises `EvalregError` for a condition that means nothing in this run.
    """
    if summary.pending:
        raise EvalregError("the run is unfinished", "finish it with `evalreg run --attach`")
    words = {each for each in conditions if "=" not in each}
    for word in sorted(words.difference(_WORDS)):
        near = nearest(word, _WORDS)
        hint = f"did you mean `{near}`?" if near else f"use {quoted(_WORDS)} or `COLUMN=VALUE`"
        raise EvalregError(f"`--where {word}` selects nothing", hint)
    where = Where(each for each in conditions if "=" in each)
    wanted = [words & kind for kind in _KINDS if words & kind]
    flips = _flips(summary) if words & {"broke", "fixed"} else {}
    seen = {"id"}
    for row in saved_rows(summary):
        if not seen.issuperset(where.values):
            seen.update(row.columns)
        if where.keeps(row.columns, row.id):
            own = row.words(summary.measures) | flips.get(row.number, set()) if wanted else set()
            if all(own & kind for kind in wanted):
                yield row
    where.check(seen)


def _flips(summary: Summary) -> dict[int, set[str]]:
    """Return whether each flipped row `broke`, was `fixed`, or both, by its number."""
    if summary.comparison is None:
        message = "the run has no baseline, so no row broke or was fixed"
        raise EvalregError(message, "give one with `--baseline RUN`")
    changes = summary.comparison.changes.values()
    flips = [(flip.row, bool(flip.passed_after)) for each in changes for flip in each.flips]
    if len(flips) < sum(each.newly_failing + each.newly_passing for each in changes):
        from evalreg.verdict.comparison import Compared, baseline_of

        if (baseline := baseline_of(summary)) is None:
            name = summary.comparison.baseline
            message = f"the baseline {name} has moved or changed, and the run lists only some flips"
            raise EvalregError(message, "give the baseline with `--baseline RUN`")
        paired = Compared(summary, baseline).changes.values()
        flips = [(row + 1, passes) for each in paired for row, passes in each.flips.items()]
    words: dict[int, set[str]] = {}
    for row, passes in flips:
        words.setdefault(row, set()).add("fixed" if passes else "broke")
    return words


def suite_defaults(summary: Summary) -> Json:
    """Return the values that a run's rows have from its suite alone."""
    state = RunState.load(RunFolder(summary.folder)) if summary.folder else None
    if not (state and (shaping := state.shaping)):
        return {}
    return {name: each for name, each in shaping.defaults.items() if name not in shaping.overridden}


def dataset_row(row: SavedRow, defaults: Json) -> Json:
    """Return a row as a dataset holds it, with its id and the reply of its worst trial.

    It leaves out the `defaults`, or it would keep today's after the suite has changed them.
    """
    record, columns = row.worst()
    if defaults:
        columns = {n: v for n, v in columns.items() if n not in defaults or v != defaults[n]}
    if record.get("answer", "") is None:
        # In place of a reply, the row has the failed call's traceback.
        columns = {name: value for name, value in columns.items() if name != "sample"}
    return exported(columns, row.id)


def dataset_line(row: SavedRow, defaults: Json) -> str:
    """Return `dataset_row` as JSON, in which nothing is a command to a terminal or a CI runner."""
    line = orjson.dumps(dataset_row(row, defaults)).decode()
    if line.isascii() and "##" not in line and "\x7f" not in line:
        return line
    return _NOT_INERT.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
