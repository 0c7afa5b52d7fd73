"""Rows as a text report shows them: briefly behind a failed gate, or whole."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

import orjson

from evalreg.foundation.privacy import masked, quotable_error, shows_rows
from evalreg.foundation.text import count, cut, shorten
from evalreg.reply.stored import without_reply
from evalreg.reports import wording
from evalreg.reports.saved_row import SavedRow, SavedTrial, saved_rows
from evalreg.store.figures import GateResult
from evalreg.store.result import Record, Result, outcome_of
from evalreg.store.saved_records import records_of, results_of
from evalreg.store.summary import Flip, Summary

_ERROR_LINES = 8
_LINE_LENGTH = 240
_RESULTS_IN_A_ROW = 3
_INDENT = " " * 6


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else orjson.dumps(value).decode()


def heading(record: Record) -> str:
    trial = f", trial {record['trial']}" if "trial" in record else ""
    return f"row {record['row']} ({shorten(record['id'], 40)}){trial}"


def result_lines(name: str, result: Result, summary: Summary, *, whole: bool = False) -> list[str]:
    """Say what a result is, and why."""
    label, measure, rest = outcome_of(result), summary.measures.get(name), list[str]()
    if label == "error":
        error = quotable_error(result["error"] or "").strip() or "no result"
        cause, *rest = error.splitlines() if whole else _error_lines(error)
    elif label == "skipped":
        cause = "it does not apply to this row"
    elif label == "pass":
        cause = wording.number(result["score"])
    else:
        cause = wording.shortfall(result, measure.scale) if measure else "failed"
    if (reason := result["reason"]) and shows_rows():
        rest += reason.splitlines() if whole else [shorten(reason, _LINE_LENGTH)]
    return [f"{label:5} {name}: {cause}", *(_INDENT + line for line in rest)]


def _error_lines(error: str) -> list[str]:
    """Return an error's first line and its last few, since a traceback ends with its cause."""
    lines = error.splitlines()
    if skipped := lines[1:-_ERROR_LINES]:
        lines[1:-_ERROR_LINES] = [f"… {count(len(skipped), 'more line')}"]
    return [cut(line, _LINE_LENGTH) for line in lines]


def behind(summary: Summary, gates: Sequence[GateResult], most: int) -> list[SavedRow]:
    """Return the first rows that count against these gates, those that broke first."""
    broke = {number for name, number in _broken(summary) if name in {g.name for g in gates}}
    in_turn = dict.fromkeys(filter(None, chain(*zip_longest(*(gate.rows for gate in gates)))))
    numbers = sorted(in_turn, key=lambda number: number not in broke)[:most]
    if not numbers and any(gate.value is not None and not gate.against for gate in gates):
        # Before 0.3.0, a gate did not list its rows.
        return first_unmet(summary, most)
    return sorted(saved_rows(summary, numbers), key=lambda row: numbers.index(row.number))


def first_unmet(summary: Summary, most: int) -> list[SavedRow]:
    """Return the first rows that failed or have an error."""
    if not any(each.failed or each.errored for each in summary.measures.values()):
        return []
    numbers: set[int] = set()
    for record in records_of(summary):
        if SavedTrial(record, {}).unmet():
            numbers.add(record["row"])
        if len(numbers) == most:
            break
    return list(saved_rows(summary, numbers))


def _broken(summary: Summary) -> dict[tuple[str, int], Flip]:
    changes = summary.comparison.changes if summary.comparison else {}
    flips = ((name, flip) for name, change in changes.items() for flip in change.flips)
    return {(name, flip.row): flip for name, flip in flips if not flip.passed_after}


def briefly(
    rows: Sequence[SavedRow],
    summary: Summary,
    gates: Sequence[GateResult],
    width: int,
    *,
    tracebacks: bool = True,
) -> Iterator[list[str]]:
    """Yield a few lines for each row, with its results on the gates that it counts against."""
    told, broken = set[str](), _broken(summary)
    for row in rows:
        against = [gate for gate in gates if row.number in gate.rows]
        names = [*dict.fromkeys(gate.name for gate in against)]
        trial = max(row.trials, key=lambda each: (each.unmet(names), _cost(each, against)))
        lines = [shorten(text, width - 2) for text in _texts(trial)] if shows_rows() else []
        results = _results_to_show(trial, names, summary)
        for name, result in results[:_RESULTS_IN_A_ROW]:
            first, *rest = result_lines(name, _shortened(result, told, tracebacks), summary)
            flip = broken.get((name, row.number))
            was = f" (was {wording.number(flip.before)})" if flip and not result["error"] else ""
            lines += [first + was, *rest]
        if others := [name for name, _ in results[_RESULTS_IN_A_ROW:]]:
            lines.append(shorten(f"and {len(others)} more: {', '.join(others)}", width - 2))
        is_costly = any(gate.unit in ("seconds", "tokens") for gate in against)
        if is_costly and (costs := _costs(trial.record)):
            lines.append(f"took {costs}")
        about = list(map(wording.slice_name, trial.record.get("slices", {}).items()))
        about += filter(None, [wording.time_of(trial.columns)])
        about += ["broke"] if any((name, row.number) in broken for name in names) else []
        title = heading(trial.record) + (f": {', '.join(about)}" if about else "")
        yield [title, *(part for line in lines for part in _wrapped(f"  {line}", width))]


def _results_to_show(
    trial: SavedTrial, names: list[str], summary: Summary
) -> list[tuple[str, Result]]:
    """Return the results of these measures and their unmet parts, or else all that are unmet."""
    results = results_of(trial.record)
    unmet = [name for name in results if trial.unmet([name])]
    names = [name for name in names if name in results]
    parts = [part for name in names for part in summary.measures[name].weights or ()]
    shown = [*names, *(name for name in unmet if name in parts)]
    shown = shown or [name for name in unmet if name in summary.measures] or unmet
    # A composite's error only repeats its part's.
    own = (name for name in shown if name in trial.record["results"] or not results[name]["error"])
    return [(name, results[name]) for name in dict.fromkeys(own)]


def _cost(trial: SavedTrial, gates: Sequence[GateResult]) -> list[float]:
    spent = {"seconds": trial.record.get("seconds"), "tokens": trial.record.get("tokens")}
    return [spent.get(gate.unit) or 0 for gate in gates]


def _costs(record: Record) -> str:
    seconds, tokens = round(record.get("seconds") or 0, 3), record.get("tokens")
    spent = [seconds and f"{seconds:g} s", tokens and count(tokens, "token")]
    return ", ".join(each for each in spent if each)


def _texts(trial: SavedTrial) -> Iterator[str]:
    columns = trial.columns
    others = (name for name in without_reply(columns) if name != "id")
    usual = [name for name in ("query", "messages") if name in columns]
    if lead := next(chain(usual, others), None):
        yield f"{lead}: {as_text(columns[lead])}"
    if answer := trial.answer:
        yield f"answer: {answer}"
    if (reply := trial.reply) and reply.tool_calls:
        yield "calls: " + ", ".join(map(str, islice(reply.call_names, 50)))


def _shortened(result: Result, told: set[str], tracebacks: bool) -> Result:
    """Cut an error down to the last line before its hint, unless its traceback is news."""
    error = (result["error"] or "").strip()
    if (error in told or not tracebacks) and "\n" in error and shows_rows():
        cause = error.partition("\nhint: ")[0].splitlines()[-1]
        result = {**result, "error": cause + " (as above)" * (error in told)}
    told.add(error)
    return result


def _wrapped(line: str, width: int) -> list[str]:
    if len(line) <= width:
        return [line]
    return textwrap.wrap(line, width, subsequent_indent=f"  {_INDENT}", break_on_hyphens=False)


def whole(row: SavedRow, summary: Summary) -> Iterator[str]:
    """Yield all that the run holds of a row: its columns, and each trial's reply and results."""
    yield f"row {row.number} ({' '.join(row.id.split())})"
    own = [without_reply(trial.columns) if shows_rows() else {} for trial in row.trials]
    shared = {k: v for k, v in own[0].items() if all(each.get(k) == v for each in own[1:])}
    yield from _fields({name: shared[name] for name in shared if name != "id"}, "  ")
    indent = "    " if row.trials[1:] else "  "
    for number, (trial, columns) in enumerate(zip(row.trials, own, strict=True), 1):
        if row.trials[1:]:
            yield f"  trial {number}"
        fields = {name: value for name, value in columns.items() if name not in shared}
        if shows_rows():
            fields["answer" if "answer" not in columns else "response"] = trial.answer
            if (reply := trial.reply) and reply.tool_calls:
                fields |= {"tool_calls": reply.tool_calls, "output_items": reply.items}
        yield from _fields(fields | {"took": _costs(trial.record) or None}, indent)
        for name, result in results_of(trial.record).items():
            yield from (indent + line for line in result_lines(name, result, summary, whole=True))


def _fields(values: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in values.items():
        if value is not None:
            first, *rest = masked(f"{name}: {as_text(value)}").splitlines()
            yield from (indent + first, *(f"{indent}    {line}" for line in rest))
