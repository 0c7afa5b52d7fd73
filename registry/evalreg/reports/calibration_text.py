"""A calibration as tables and sentences, and as a report's blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalreg.foundation.diagnostics import display
from evalreg.foundation.privacy import quotable_error, shows_rows
from evalreg.foundation.text import count, short_digest, shorten
from evalreg.reply import ANSWER
from evalreg.reports import wording
from evalreg.reports.blocks import Block, Content, Notes, Quote, Table, TableLine
from evalreg.reports.wording import interval, percent
from evalreg.store.result import outcome_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from evalreg.calibration.findings import Calibration, CalibrationReport, Dispute
    from evalreg.evidence.agreement import Agreement
    from evalreg.store.result import Outcome

DISPUTES = 10
#: Below this alpha, Krippendorff advises drawing no conclusion from ratings.
_RELIABLE_ALPHA = 0.667


def two_places(value: float | None) -> str:
    return wording.fixed(value, places=2)


#: Each figure of an `Agreement`, with how it is shown and what it means.
FIGURES: dict[str, tuple[Callable[[float | None], str], str]] = {
    "accuracy": (percent, "verdicts that match their label"),
    "tpr": (percent, "labelled pass, and passed"),
    "tnr": (percent, "labelled fail, and failed"),
    "kappa": (two_places, "agreement beyond chance"),
}


def blocks(report: CalibrationReport, width: int) -> Iterator[Block]:
    """Yield each evaluator's figures, and then all their verdicts."""
    for each in report.evaluators.values():
        yield Quote([f"{each.name}: {extent(each)}"])
        yield from (matrix(each), figures(each), Notes([*remarks(each)], wraps=False))
        yield from (slices(each), Quote([*_disputes(each, width)]), flips(each))
        yield Notes([f"warning: {line}" for line in warnings(each)], "error", wraps=False)
        yield Notes([*whereabouts(each)], is_local=True)
    yield Notes([f"{name}: skipped: {why}" for name, why in report.skipped.items()], wraps=False)
    for each in report.evaluators.values():
        line = f"{verdict(each).upper()}: {each.name}: {grounds(each)}"
        yield Notes([line], tone(each), wraps=False)


def verdict(found: Calibration) -> str:
    return {True: "Passed", False: "Failed", None: "No verdict"}[found.verdict]


def tone(found: Calibration) -> Outcome | None:
    if found.verdict is None:
        return "error" if chance(found) else None
    return wording.outcome(found.verdict)


def extent(found: Calibration) -> str:
    """Return what was graded, on what, and by whom."""
    evidence = found.evidence
    content = f"version {found.version}" if found.version else short_digest(evidence.digest)
    parts = [f"{content} on {count(evidence.confusion.rows, 'label')} of {found.labels_file.name}"]
    parts += [f"judge {evidence.judge_identity}"] if evidence.judge else []
    parts += [f"passes at {wording.passes_at(found.scale)}", f"graded {evidence.graded}"]
    return ", ".join(parts)


def matrix(found: Calibration) -> Table:
    counts = found.evidence.confusion
    titles = ["Passed", "Failed", *["No verdict"] * bool(counts.errors)]
    lines = [
        TableLine([label, *(f"{number:,}" for number in numbers[: len(titles)])])
        for label, numbers in counts.by_label.items()
    ]
    columns: dict[str, Content] = {"Label": "words"}
    return Table(columns | dict.fromkeys(titles, "figure"), lines)


def figures(found: Calibration) -> Table:
    evidence, always = found.evidence, found.evidence.of_always_passing()
    rows = [
        [name, *_with_interval(evidence, name), shown(getattr(always, name)), meaning]
        for name, (shown, meaning) in FIGURES.items()
    ]
    if evidence.kendall_tau is not None:
        rows.append(["kendall_tau", two_places(evidence.kendall_tau), "", "", "agreement in order"])
    if found.mean_error is not None:
        error = [wording.signed(found.mean_error), interval(found.mean_error_interval)]
        rows.append(["mean_error", *error, "", "score minus label"])
    columns: dict[str, Content] = {"Figure": "words"}
    columns |= dict.fromkeys(("Value", "95% interval", "Always passing"), "figure")
    return Table(columns | {"Meaning": "words"}, list(map(TableLine, rows)))


def _with_interval(agreement: Agreement, name: str) -> list[str]:
    shown = FIGURES[name][0]
    return [
        shown(getattr(agreement, name)),
        interval(getattr(agreement, f"{name}_interval"), shown),
    ]


def slices(found: Calibration) -> Table:
    lines = [
        TableLine(
            [
                wording.slice_name([column, value]),
                f"{each.confusion.rows:,}",
                *_with_interval(each, "accuracy"),
                *(FIGURES[name][0](getattr(each, name)) for name in ("tpr", "tnr", "kappa")),
            ]
        )
        for column, by_value in found.slices.items()
        for value, each in by_value.items()
    ]
    columns: dict[str, Content] = {"Slice": "given"}
    titles = ("Labels", "accuracy", "95% interval", "tpr", "tnr", "kappa")
    return Table(columns | dict.fromkeys(titles, "figure"), lines)


def flips(found: Calibration, most: int = DISPUTES) -> Table:
    """Return the rows that passed in one trial and failed in another."""
    rows = found.stability.rows[:most] if found.stability else []
    lines = [
        TableLine([place(found, row.line), row.label, ", ".join(row.verdicts)]) for row in rows
    ]
    more = found.stability.flipped - len(rows) if found.stability else 0
    columns: dict[str, Content] = {"Flipped": "given", "Label": "words", "Trials": "words"}
    return Table(columns, lines, note=f"and {more:,} more" if more else "")


def place(found: Calibration, line: int) -> str:
    return f"{found.labels_file.name}:{line}"


def remarks(found: Calibration) -> Iterator[str]:
    """Yield a sentence each on the rows left out, the raters, the trials and the threshold."""
    if found.unlabelled:
        yield f"Left out: {count(found.unlabelled, 'unlabelled row')}"
    if found.repeated:
        yield f"Repeats: {count(found.repeated, 'row')} of the file counted as further raters"
    if found.tied:
        yield f"Left out: {count(found.tied, 'row')} on which the raters are tied"
    if raters := found.raters:
        yield (
            f"Raters: {percent(raters.agreement)} of pairs agree on the verdict, over"
            f" {count(raters.rows, 'row')}; Krippendorff's alpha {two_places(raters.alpha)}"
        )
    if trials := found.stability:
        yield (
            f"Trials: {count(trials.flipped, 'row')} changed verdict in {trials.trials} trials,"
            f" {percent(trials.flip_rate)} ({interval(trials.flip_rate_interval, percent)})"
        )
    if best := found.best_threshold:
        kappa, sure = _with_interval(best.held_out, "kappa")
        same = ", the present one" if best.threshold == found.scale.threshold else ""
        yield (
            f"Best threshold: {best.threshold:.9g}{same}; on rows that did not choose it,"
            f" kappa {kappa} ({sure}), accuracy {percent(best.held_out.accuracy)}"
        )


def warnings(found: Calibration) -> Iterator[str]:
    counts = found.evidence.confusion
    for name, more in counts.needed.items():
        have = sum(counts.by_label[name])
        rate = "tpr" if name == "pass" else "tnr"
        yield (
            f"too few `{name}` labels for {rate} and kappa: there are {have}, and {have + more}"
            f" are needed, so add {more} more"
        )
    if counts.errors:
        yield f"{count(counts.errors, 'row')} got no verdict, which counts as a wrong one"
    if found.raters and found.raters.alpha is not None and found.raters.alpha < _RELIABLE_ALPHA:
        yield "the raters disagree with each other, so the labels are a weak standard"


def whereabouts(found: Calibration) -> list[str]:
    if found.record:
        return [f"Recorded in {display(found.record)}: commit it"]
    return [f"Not recorded: {found.not_recorded}"] if found.not_recorded else []


def grounds(found: Calibration) -> str:
    """Return why the evaluator passed, failed or has no verdict."""
    if not found.passed:
        said = [*found.problems, *found.shortfalls]
    elif found.bar:
        said = ["meets " + ", ".join(f"{key} = {least:g}" for key, least in found.bar.items())]
    else:
        said = ["no bar is set"]
    return "; ".join(filter(None, [*said, None if found.problems else chance(found)]))


def chance(found: Calibration) -> str | None:
    """Say so if the evaluator agrees with the labels no more than a guess would, or may not."""
    kappa, sure = found.evidence.kappa, found.evidence.kappa_interval
    if kappa is None or sure is None or (sure[0] > 0 and kappa > 0):
        return None
    figure = f"kappa {two_places(kappa)}, {interval(sure, two_places)}"
    return f"it {'is' if kappa <= 0 else 'may be'} no better than chance ({figure})"


def in_order(found: Calibration) -> list[Dispute]:
    """Return the disputes with the false passes first, since those let bad answers through."""
    return sorted(found.disputes, key=lambda each: not each.is_false_pass)


def kind_of(dispute: Dispute) -> str:
    outcome = outcome_of(dispute.result)
    return f"false {outcome}" if outcome in ("pass", "fail") else outcome


def label_of(dispute: Dispute) -> str:
    number = dispute.label.number
    return dispute.label.word if number is None else f"{dispute.label.word} ({number:.3g})"


def _disputes(found: Calibration, width: int) -> Iterator[str]:
    if not found.disputes:
        return
    shown = in_order(found)[:DISPUTES]
    first = f", of which the first {len(shown)}" if len(shown) < found.disputed else ""
    hidden = "" if shows_rows() else " (`--show-rows` quotes them)"
    yield f"In dispute: {count(found.disputed, 'row')}{first}{hidden}"
    for each in shown:
        result = each.result
        score = "" if result["score"] is None else f" ({result['score']:.3g})"
        got = f"labelled {label_of(each)}, got {outcome_of(result)}{score}"
        yield f"  {place(found, each.line)}  {got}{': a false pass' * each.is_false_pass}"
        said = {ANSWER: each.row.get(ANSWER), "reason": result["reason"]} if shows_rows() else {}
        if error := result["error"]:
            said["error"] = quotable_error(error).strip().rpartition("\n")[2]
        for title, text in said.items():
            yield from [f"    {title:9} {shorten(str(text), width - 14)}"] if text else []
