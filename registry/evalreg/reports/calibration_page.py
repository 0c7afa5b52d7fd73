"""Calibrations as one HTML page: each one's matrix and figures, and then the rows in dispute."""

from __future__ import annotations

from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.foundation.diagnostics import display
from evalreg.foundation.text import count
from evalreg.reports import calibration_text as text
from evalreg.reports import wording
from evalreg.reports.page import links, shell
from evalreg.reports.page.browser import Browser
from evalreg.reports.page.fields import SplitRow
from evalreg.reports.page.grids import Cell, Grid
from evalreg.reports.page.model import Field, Grade, Mark, PageRow, PageTrial, Side
from evalreg.store.result import outcome_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from evalreg.calibration.findings import Calibration, CalibrationReport, Dispute

_LABEL, _DISPUTE = "label", "dispute"


def render(report: CalibrationReport) -> Iterator[str]:
    matrices = {name: _matrix(each) for name, each in report.evaluators.items()}
    verdicts = {text.verdict(each) for each in report.evaluators.values()}
    title = next(each for each in ("Failed", "No verdict", "Passed") if each in verdicts)
    given = {"report": report, "text": text, "matrices": matrices, "verdict": title}
    return shell.render("calibration", **given, browser=_browser(report))


def _matrix(found: Calibration) -> Grid:
    """Return the confusion matrix. A cell in dispute is tinted, and leads to its rows."""
    counts = found.evidence.confusion
    titles = {"pass": "Passed", "fail": "Failed"} | (
        {"error": "No verdict"} if counts.errors else {}
    )
    lines = []
    for label, numbers in counts.by_label.items():
        total, cells = sum(numbers), []
        for verdict, rows in zip(titles, numbers, strict=False):
            share = f"{wording.percent(rows / total)} · " if total else ""
            if verdict == label:
                cells.append(Cell(f"{rows:,}", f"{share}agreed", bad_share=0 if rows else None))
            elif rows:
                shown = "all" if verdict == "pass" else verdict
                where = (_DISPUTE, "false pass") if verdict == "pass" else (_LABEL, label)
                address = links.view(where, criterion=found.name, show=shown)
                cells.append(Cell(f"{rows:,}", f"{share}in dispute", address, rows / total))
            else:
                cells.append(Cell("0"))
        lines.append((Cell(f"Labelled {label}", count(total, "row")), cells))
    return Grid("", list(titles.values()), lines)


def _browser(report: CalibrationReport) -> Browser | None:
    found = [each for each in report.evaluators.values() if each.disputes]
    disputes = [(each, dispute) for each in found for dispute in text.in_order(each)]
    if not disputes:
        return None
    total = sum(each.disputed for each in found)
    first = f"the first {len(disputes):,} of " if len(disputes) < total else ""
    return Browser(
        {each.name: each.scale for each in found},
        (_row(number, *each) for number, each in enumerate(disputes, 1)),
        range(1, len(disputes) + 1),
        display(Path(commonpath([each.labels_file.absolute().parent for each in found]))),
        note=f"These are {first}the {count(total, 'row')} in dispute.",
        files="its labels file",
    )


def _row(number: int, found: Calibration, dispute: Dispute) -> PageRow:
    result, split = dispute.result, SplitRow(dispute.row, None)
    score, label, kind = result["score"], text.label_of(dispute), text.kind_of(dispute)
    figure, place = wording.number(score, found.scale.threshold), text.place(found, dispute.line)
    outcome = "false-pass" if dispute.is_false_pass else outcome_of(result)
    grade = Grade(found.name, outcome, score, figure, result["reason"], result["error"])
    # A skip has no cell of its own in the matrix, so it is found among the errors.
    mark = "error" if result["passed"] is None else outcome
    return PageRow(
        number,
        place,
        dispute.line,
        [*split.inputs(list(dispute.slices)), Field(_LABEL, label)],
        [Mark(found.name, [mark], score, f"{figure}, labelled {dispute.label.word}", change=place)],
        [Side(f"labelled {label}", [PageTrial(split.answer, [grade], split.reply_fields)])],
        slices={**dispute.slices, _LABEL: dispute.label.word, _DISPUTE: kind},
    )
