"""A summary as tables of text, which the terminal, Markdown and HTML then lay out."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, zip_longest

from evalreg.foundation.definition import BUILTIN_PREFIX
from evalreg.foundation.text import count, quoted, short_digest, shorten
from evalreg.reports import wording
from evalreg.reports.blocks import Content, Table, TableLine
from evalreg.reports.wording import fixed, interval, outcome, percent, signed
from evalreg.store.figures import Figures, GateResult, Measure
from evalreg.store.result import Outcome
from evalreg.store.summary import Change, Comparison, Summary
from evalreg.verdict.decide import gated_figures
from evalreg.verdict.gated_figure import GatedFigure, mean

_GATE_COLUMNS: dict[str, Content] = {
    "Gate": "words",
    "On": "given",
    "Rule": "words",
    "Measured": "figure",
}


def headline(summary: Summary) -> Table:
    """Return a line for each measure: the figure that it is gated on, its interval and change."""
    changes, lines = summary.comparison.changes if summary.comparison else {}, []
    title = "Change"
    for name, measure in summary.measures.items():
        lead, *others = gated_figures(measure, summary.trials)
        shown, change = percent if lead.is_rate else fixed, changes.get(name)
        cells = [name, lead.named(summary.trials), _figure(lead, measure)]
        cells += [interval(ends, shown) if (ends := lead.of(measure)[1]) else ""]
        # The mean of pass-or-fail scores only repeats their pass rate.
        others = [each for each in others if each.spans_trials or not _agree(lead, each, measure)]
        also = [f"{each.named(summary.trials)} {_figure(each, measure)}" for each in others]
        cells += [_step(change) if change else "", ", ".join([*also, *_remarks(measure)])]
        lines.append(TableLine(cells, direction(change) if change else None))
        if not (_agree(lead, mean(1), measure) or measure.scale.by_verdict):
            title = "Change in mean"
    columns: dict[str, Content] = {"Criterion": "given", "Figure": "words", "Value": "figure"}
    columns |= {"95% interval": "figure", title: "words", "Also": "words"}
    return Table(columns, lines, title).without_empty_columns()


def _agree(one: GatedFigure, other: GatedFigure, measure: Measure) -> bool:
    return fixed(one.of(measure)[0]) == fixed(other.of(measure)[0])


def _figure(figure: GatedFigure, measure: Measure) -> str:
    return percent(figure.of(measure)[0]) if figure.is_rate else wording.mean(measure)


def _step(change: Change) -> str:
    ends = change.interval
    is_noise = change.change and ends and ends[0] <= 0 <= ends[1]
    return signed(change.change) + (" (noise)" if is_noise else "")


def _remarks(measure: Measure) -> Iterator[str]:
    counts = {"errored": measure.errored, "skipped": measure.skipped, "flaky": measure.flaky}
    yield from (f"{rows:,} {word}" for word, rows in counts.items() if rows)
    if measure.calibration and (rate := measure.calibration.corrected_pass_rate) is not None:
        yield f"corrected pass rate {percent(rate)}"


def scores(summary: Summary) -> Table:
    skips = any(measure.skipped for measure in summary.measures.values())
    columns: dict[str, Content] = {"Criterion": "given", "Version": "given", "Passes": "words"}
    columns |= dict.fromkeys(("Mean", "Pass rate", "Failed", "Errors"), "figure")
    if skips:
        columns["Skipped"] = "figure"
    lines = []
    for name, measure in summary.measures.items():
        cells = [name, version(name, measure), wording.passes_at(measure.scale)]
        cells += [wording.mean(measure), percent(measure.pass_rate)]
        cells += [f"{measure.failed:,}", f"{measure.errored:,}", f"{measure.skipped:,}"]
        lines.append(TableLine(cells[: len(columns)]))
    return Table(columns, lines)


def intervals(summary: Summary) -> Table:
    """Return how sure each figure is. With trials, it also has pass^k, pass@k and flaky rows."""
    titles = ["Mean, 95% interval", "Pass rate, 95% interval"]
    if summary.trials > 1:
        titles += [f"pass^{summary.trials}", f"pass@{summary.trials}", "Flaky"]
    lines = []
    for name, measure in summary.measures.items():
        cells = [interval(measure.mean_interval), interval(measure.pass_rate_interval, percent)]
        if measure.pass_all:
            cells += [percent(measure.pass_all[-1]), percent(measure.pass_any[-1])]
            lines.append(TableLine([name, *[*cells, f"{measure.flaky:,}"][: len(titles)]]))
    columns: dict[str, Content] = {"Criterion": "given"}
    return Table(columns | dict.fromkeys(titles, "figure"), lines)


def calibrations(summary: Summary) -> Table:
    """List how far each calibrated evaluator agrees with its labels, and its corrected rate."""
    lines = []
    for name, measure in summary.criteria.items():
        if (found := measure.calibration) is None or found.differences:
            continue
        evidence = found.evidence
        cells = [name, str(evidence.judge_identity or ""), f"{evidence.confusion.rows:,}"]
        cells += [fixed(evidence.kappa, places=2), percent(evidence.tpr), percent(evidence.tnr)]
        cells += [percent(found.corrected_pass_rate)]
        lines.append(TableLine([*cells, interval(found.corrected_pass_rate_interval, percent)]))
    columns: dict[str, Content] = {"Calibration of": "given", "Judge": "given"}
    titles = ("Labels", "kappa", "tpr", "tnr", "Corrected pass rate", "95% interval")
    return Table(columns | dict.fromkeys(titles, "figure"), lines)


def flaky(summary: Summary, most: int | None = None) -> Table:
    """List the rows that passed in one trial and failed in another."""
    found = [(name, row) for name, each in summary.measures.items() for row in each.flaky_rows]
    lines = [
        TableLine((str(row.row), shorten(row.id, 24), name, f"{row.passed} of {summary.trials}"))
        for name, row in sorted(found, key=lambda each: each[1].row)[:most]
    ]
    rest = sum(measure.flaky for measure in summary.measures.values()) - len(lines)
    columns: dict[str, Content] = {"Row": "figure", "Id": "given", "Flaky on": "given"}
    return Table(columns | {"Passed": "figure"}, lines, note=_left_out(rest, "more flaky result"))


def slices(summary: Summary, most: int | None = None, only: Collection[str] = ()) -> Table:
    """List each measure's slices. If it has more than `most` in a column, the worst are kept."""
    failed = {(gate.name, *gate.slice) for gate in summary.gates if gate.slice and not gate.passed}
    lines, rest = [], 0
    for name, measure in summary.measures.items():
        for column, by_value in measure.slices.items():
            if only and column not in only:
                continue
            worst_first = sorted(by_value.items(), key=lambda each: each[1].pass_rate or 0)
            rest += len(by_value) - len(worst_first[:most])
            for value in sorted(value for value, _ in worst_first[:most]):
                cells = [name, wording.slice_name([column, value]), *_slice_cells(by_value[value])]
                lines.append(TableLine(cells, "fail" if (name, column, value) in failed else None))
    columns: dict[str, Content] = {"Criterion": "given", "Slice": "given"}
    columns |= dict.fromkeys(("Rows", "Mean", "Pass rate", "95% interval"), "figure")
    return Table(columns, lines, "Pass rate", _left_out(rest, "better slice"))


def _slice_cells(figures: Figures) -> list[str]:
    rate, sure = percent(figures.pass_rate), interval(figures.pass_rate_interval, percent)
    return [f"{figures.rows:,}", wording.mean(figures), rate, sure]


def version(name: str, measure: Measure) -> str:
    """Return `v3`, or a digest for unpublished content, after an evaluator of another name."""
    if measure.evaluator is None:
        return "composite" if measure.weights else ""
    known_as = {name: "", BUILTIN_PREFIX + name: "builtin"}.get(
        measure.evaluator, measure.evaluator
    )
    digest = short_digest(str(measure.digest)).removeprefix("sha256:")
    address = f"v{measure.version}" if measure.version else digest
    return f"{known_as} {address}".lstrip()


def failed_gates(summary: Summary, most: int | None = None) -> Table:
    """List the failed gates: those on the whole run, and then the worst slices.

    If not all fit, each measure has a share.
    """
    failed = sorted((gate for gate in summary.gates if not gate.passed), key=by_urgency)
    places: dict[str, list[int]] = {}
    for place, gate in enumerate(failed):
        places.setdefault(gate.name, []).append(place)
    in_turn = [each for each in chain(*zip_longest(*places.values())) if each is not None]
    shown = [failed[place] for place in sorted(in_turn[:most])]
    unseen = sorted({gate.rule for gate in failed} - {gate.rule for gate in shown})
    note = in_details(len(failed) - len(shown), "failed gate")
    note += f"; among them {quoted(unseen, 2)}" if unseen else ""
    return Table(_GATE_COLUMNS, list(map(_gate_line, shown)), "Measured", note)


def by_urgency(gate: GateResult) -> tuple[bool, bool, float]:
    """Sort the failed gates first: those on the whole run, and then the worst slices."""
    miss = math.inf if gate.value is None else abs(gate.value - gate.limit)
    return gate.passed, bool(gate.slice), -miss if gate.slice and not gate.passed else 0


def met_gates(summary: Summary) -> Table:
    """List the gates that hold. Slices that met a rule share a line."""
    met = [gate for gate in summary.gates if gate.passed]
    lines = [_gate_line(gate) for gate in met if not gate.slice]
    in_slices = Counter((gate.name, wording.rule(gate)) for gate in met if gate.slice)
    for (name, rule), times in in_slices.items():
        lines.append(TableLine(("pass", f"{name} in {count(times, 'slice')}", rule, "met"), "pass"))
    return Table(_GATE_COLUMNS, lines, "Measured")


def _gate_line(gate: GateResult) -> TableLine:
    word, value = "pass" if gate.passed else "FAIL", wording.measured(gate)
    if gate.unit == "score" and gate.observed is not None:
        value += f" (observed {fixed(gate.observed)})"
    return TableLine((word, wording.subject(gate), wording.rule(gate), value), outcome(gate.passed))


def changes(comparison: Comparison) -> Table:
    """List each measure's change, with counts of rows that add up to the change in its passes."""
    has_trials = any(each.passes_lost for each in comparison.changes.values())
    counts = ("Lost", "Gained") if has_trials else ("Broke", "Fixed")
    columns: dict[str, Content] = {"Criterion": "given"}
    columns |= dict.fromkeys(("Before", "After", "Change", "95% interval", *counts), "figure")
    lines = []
    for name, change in comparison.changes.items():
        cells = [name, fixed(change.before), fixed(change.after), signed(change.change)]
        cells += [interval(change.interval, signed)]
        if change.passes_lost and change.passes_gained:
            cells += map(wording.moved, (change.passes_lost, change.passes_gained))
        else:
            cells += [f"{change.newly_failing:,}", f"{change.newly_passing:,}"]
        lines.append(TableLine(cells, direction(change)))
    return Table(columns, lines, "Change", wording.WEIGHTED * has_trials)


def direction(change: Change) -> Outcome | None:
    """Return whether a change is for the better. It is neither if its interval holds zero."""
    if change.regression is None or not change.interval:
        return None
    # Absent or skipped rows can make a regression of what is a gain on the others.
    if change.counts_errors and not math.isclose(abs(change.change or 0), change.regression):
        return None
    low, high = change.interval
    return None if low <= 0 <= high else outcome(not change.regression)


def flips(comparison: Comparison, most: int | None = None) -> Table:
    """List flipped rows: those that broke first. If not all fit, each measure has a share."""
    each = ([(name, flip) for flip in c.flips] for name, c in comparison.changes.items())
    in_turn = list(filter(None, chain.from_iterable(zip_longest(*each))))
    # A row that flipped on every measure must not fill the table.
    firsts = {flip.row: name for name, flip in reversed(in_turn)}
    in_turn.sort(key=lambda each: (bool(each[1].passed_after), firsts[each[1].row] != each[0]))
    kept = in_turn[:most]
    kept.sort(key=lambda each: (bool(each[1].passed_after), each[1].row))
    lines = [
        TableLine(
            (
                str(flip.row),
                shorten(flip.id, 24),
                name,
                wording.result(flip.passed_before, flip.before),
                wording.result(flip.passed_after, flip.after),
            ),
            outcome(flip.passed_after),
        )
        for name, flip in kept
    ]
    total = sum(c.newly_failing + c.newly_passing for c in comparison.changes.values())
    columns: dict[str, Content] = {"Row": "figure", "Id": "given", "Flipped on": "given"}
    columns |= {"Before": "words", "After": "words"}
    return Table(columns, lines, "After", _left_out(total - len(lines), "more flip"))


def in_details(rest: int, noun: str) -> str:
    return f"and {count(rest, f'more {noun}')}, which `--details` lists" if rest else ""


def _left_out(rest: int, noun: str) -> str:
    return f"and {count(rest, noun)}" if rest else ""
