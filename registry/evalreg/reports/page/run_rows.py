"""A saved run's rows, read for a page: once to count and choose them, and again to show them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import Literal

from evalreg.foundation.text import shorten
from evalreg.kinds.scale import Scale
from evalreg.reports import wording
from evalreg.reports.page.browser import Browser, GateRows, SavedRun, direction_of
from evalreg.reports.page.causes import Causes
from evalreg.reports.page.distribution import Distribution
from evalreg.reports.page.gate_rows import with_rows
from evalreg.reports.page.marks import WORST_FIRST, Marker, RowMark
from evalreg.reports.page.model import PageRow, Side
from evalreg.reports.page.selection import MAX_ROWS, Selection
from evalreg.reports.page.sides import SideReader
from evalreg.store.result import Outcome, Record
from evalreg.store.run_folder import RunFolder
from evalreg.store.saved_records import records_of, results_of
from evalreg.store.summary import Summary
from evalreg.suite.slices import SliceNames, slice_value
from evalreg.verdict.baseline import Baseline, RunBaseline
from evalreg.verdict.comparison import Compared
from evalreg.verdict.saved import load_scores

WORDS: dict[Outcome, str] = {
    "pass": "passed",
    "fail": "failed",
    "error": "errored",
    "skipped": "skipped",
}
_THIS_RUN = "This run"
Cost = Literal["seconds", "tokens"]


class RunRows:
    """The rows of a run, each beside the same row of its baseline."""

    def __init__(self, summary: Summary, baseline: Baseline | None) -> None:
        self._summary, self._scales = summary, scales_of(summary)
        scores = cache(partial(load_scores, summary))
        self._compared = Compared(summary, baseline, scores()) if baseline else None
        self._marker = Marker(summary, self._scales, self._compared)
        trials = summary.trials + (baseline.summary.trials if baseline else 0)
        self._selection = Selection(trials * max(len(summary.measures), 1))
        self.totals: Counter[Outcome] = Counter()
        self.causes = Causes()
        self.distributions = {name: Distribution(each) for name, each in summary.measures.items()}
        for own in _by_row(records_of(summary)):
            self._count(own, self._marker.marks(own))
        self.gates = with_rows(summary, scores, self._compared)
        for number, gate in enumerate(self.gates):
            for place, row in enumerate(() if gate.passed else gate.rows[:MAX_ROWS]):
                self._selection.offer(row, ("gate", number), -place)
        for row in _named_rows(summary):
            self._selection.offer(row, "named")

    def browser(self) -> Browser | None:
        urgent, others = self._selection.chosen()
        if not (chosen := {*urgent, *others}) or self._summary.folder is None:
            return None
        gates = {
            number: GateRows(
                f"against {wording.rule(gate)} on {wording.subject(gate)}",
                [row for row in gate.rows if row in chosen],
                gate.against - gate.absent,
                gate.unit == "share",
            )
            for number, gate in enumerate(self.gates, 1)
            if gate.rows
        }
        return Browser(
            self._scales,
            self._page_rows(chosen),
            urgent,
            self._summary.folder.name,
            {cause.number: cause.message for cause in self.causes.commonest_first()},
            self._note(len(chosen)),
            gates=gates,
            run=SavedRun.of(self._summary, _THIS_RUN),
            lacks=self._lacks(chosen),
        )

    def _lacks(self, chosen: set[int]) -> list[object] | None:
        lacks: list[object] = [
            each for each in self._selection.lacking(chosen) if isinstance(each, tuple)
        ]
        if self._summary.comparison and not self._compared:
            for name, each in self._summary.comparison.changes.items():
                if len(each.flips) < each.newly_failing + each.newly_passing:
                    lacks += [(name, "broke"), (name, "fixed")]
        return lacks if lacks or len(chosen) < self.totals.total() else None

    def _note(self, held: int) -> str:
        if held == self.totals.total():
            return ""
        return (
            f"This page holds {held:,} of {self.totals.total():,} rows, the worst of each kind"
            " first. The filters below count only these. The figures above cover every row, and so"
            " does `results.jsonl` in the run folder."
        )

    def _count(self, trials: list[Record], marks: list[RowMark]) -> None:
        row, offer = trials[0]["row"], self._selection.offer
        outcome = _worst(frozenset([each.outcomes[0] for each in marks]))
        self.totals[outcome] += 1
        for record in trials:
            for name, result in results_of(record).items():
                if result["score"] is not None and name in self.distributions:
                    self.distributions[name].add(result["score"], bool(result["passed"]))
        for cause in self.causes.count(_errors(trials)) if outcome == "error" else ():
            offer(row, cause)
        for each in marks:
            if each.outcomes[0] != "pass" or outcome == "pass":
                badness = -direction_of(each.scale) * (each.score or 0)
                urgent = each.outcomes[0] in ("error", "fail")
                offer(row, (each.name, each.outcomes[0]), badness, urgent=urgent)
            for flag in each.flags:
                offer(row, (each.name, flag), each.loss or 0)

    def _page_rows(self, chosen: set[int]) -> Iterator[PageRow]:
        assert self._summary.folder is not None
        rows, trials = sorted(chosen), self._summary.trials
        lines = {row * trials - back for row in rows for back in range(trials)}
        records = _by_row(RunFolder(self._summary.folder).records(lines))
        reader = SideReader(_THIS_RUN, self._summary)
        for own, earlier in zip(records, self._baseline_sides(rows), strict=True):
            yield replace(
                page_row(self._summary, reader, own),
                marks=[each.for_page() for each in self._marker.marks(own)],
                sides=[*earlier, reader.side(own)],
                causes=self.causes.numbers_of(_errors(own)),
                seconds=_mean_cost(own, "seconds"),
                tokens=_mean_cost(own, "tokens"),
                saved=reader.dataset_line(own),
            )

    def _baseline_sides(self, rows: Sequence[int]) -> Iterable[list[Side]]:
        if self._compared is None:
            return [[]] * len(rows)
        baseline, earlier = self._compared.baseline, self._compared.pairing.earlier
        is_run = isinstance(baseline, RunBaseline)
        reader = SideReader("Baseline", baseline.summary, is_run=is_run, order=self._scales)
        return ([reader.side(each)] for each in baseline.records([earlier[n - 1] for n in rows]))


def page_row(summary: Summary, reader: SideReader, trials: list[Record]) -> PageRow:
    """Return a row with its inputs and slices, and as yet no results."""
    first = trials[0]
    split = reader.split(first)
    sliced_by = next((each.slices for each in summary.measures.values()), {})
    slices = first.get("slices", {}).copy()
    for column in sliced_by.keys() - slices.keys():
        slices[column] = SliceNames(sliced_by[column])[slice_value(split.columns.get(column))]
    # In place of a reply, a failed call leaves its traceback, which its error shows.
    is_unanswered = first.get("answer", "") is None
    inputs = [
        f for f in split.inputs(list(sliced_by)) if not (is_unanswered and f.name == "sample")
    ]
    row_id, line = shorten(first["id"], 200), reader.line_of(first)
    time = wording.time_of(split.columns)
    return PageRow(first["row"], row_id, line, inputs, [], [], slices=slices, time=time)


def _by_row(records: Iterable[Record]) -> Iterator[list[Record]]:
    return (list(own) for _, own in groupby(records, itemgetter("row")))


@cache
def _worst(outcomes: frozenset[Outcome]) -> Outcome:
    return next((each for each in WORST_FIRST if each in outcomes), WORST_FIRST[-1])


def scales_of(summary: Summary) -> dict[str, Scale]:
    return {name: measure.scale for name, measure in summary.measures.items()}


def _named_rows(summary: Summary) -> Iterator[int]:
    """Yield the rows that the page's tables link to."""
    for change in summary.comparison.changes.values() if summary.comparison else ():
        yield from (flip.row for flip in change.flips)


def _errors(trials: list[Record]) -> list[tuple[str, str]]:
    """Return each error with its criterion. A composite's would only repeat its part's."""
    results = (each for record in trials for each in record["results"].items())
    return [(name, result["error"]) for name, result in results if result["error"]]


def _mean_cost(trials: list[Record], key: Cost) -> float | None:
    known = [cost for record in trials if (cost := record.get(key)) is not None]
    return round(fmean(known), 3) if known else None
