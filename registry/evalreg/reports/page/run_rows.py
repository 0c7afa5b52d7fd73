"""A saved run's rows, read for a page: once to count and choose them, and again to show them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import Literal

from evalreg.kinds.scale import Scale
from evalreg.reports import wording
from evalreg.reports.page.browser import Browser, direction_of
from evalreg.reports.page.causes import Causes
from evalreg.reports.page.distribution import Distribution
from evalreg.reports.page.marks import WORST_FIRST, Marker, Standing
from evalreg.reports.page.model import PageRow
from evalreg.reports.page.selection import Selection
from evalreg.reports.page.sides import SideReader
from evalreg.results.result import Outcome, Record
from evalreg.results.slices import slice_value
from evalreg.store.run_folder import RunFolder
from evalreg.store.saved_records import records_of, results_of
from evalreg.store.summary import Summary
from evalreg.text import shorten
from evalreg.verdict.baseline import Baseline, RunBaseline
from evalreg.verdict.comparison import Compared
from evalreg.verdict.saved import load_scores

WORDS: dict[Outcome, str] = {
    "pass": "passed",
    "fail": "failed",
    "error": "errored",
    "skipped": "skipped",
}
#: A red-team summary from before 0.3.0 has no measures, and its scores are severities.
_SEVERITY = Scale(higher_is_better=False)
Cost = Literal["seconds", "tokens"]


class RunRows:
    """The rows of a run, each beside the same row of `others`, which are by their labels."""

    def __init__(
        self, summary: Summary, label: str, others: Sequence[tuple[str, Baseline]]
    ) -> None:
        self._summary, self._label, self._others = summary, label, others
        self._scales = _scales_of(summary)
        scores = load_scores(summary) if others else None
        self._compared = [Compared(summary, other, scores) for _, other in others]
        self._marker = Marker(summary, self._scales, self._compared)
        trials = summary.trials + sum(other.summary.trials for _, other in others)
        self._selection = Selection(trials * max(len(summary.measures), 1))
        self.totals: Counter[Outcome] = Counter()
        self.causes = Causes()
        self.distributions = {name: Distribution(each) for name, each in summary.measures.items()}
        for own in _by_row(records_of(summary)):
            self._count(own, self._marker.standings(own))
        for number, gate in enumerate(summary.gates):
            for place, row in enumerate(gate.rows):
                self._selection.offer(row, ("gate", number), -place)
        for row in _named_rows(summary):
            self._selection.offer(row, "named")

    def browser(self) -> Browser | None:
        urgent, others = self._selection.chosen()
        if not (chosen := {*urgent, *others}) or self._summary.folder is None:
            return None
        causes = {cause.number: cause.message for cause in self.causes.commonest_first()}
        rows, folder = self._page_rows(chosen), self._summary.folder.name
        gates = {
            number: (f"against {wording.rule(gate)} on {wording.subject(gate)}", gate.rows)
            for number, gate in enumerate(self._summary.gates, 1)
            if gate.rows
        }
        note = self._note(len(chosen))
        return Browser(self._scales, rows, urgent, folder, causes, note, gates=gates)

    def _note(self, held: int) -> str:
        if held == self.totals.total():
            return ""
        return (
            f"This page holds {held:,} of {self.totals.total():,} rows, the worst of each kind"
            " first. The filters below count only these. The figures above cover every row, and so"
            " does `results.jsonl` in the run folder."
        )

    def _count(self, trials: list[Record], standings: list[Standing]) -> None:
        row, offer = trials[0]["row"], self._selection.offer
        outcome = _worst(frozenset([each.outcomes[0] for each in standings]))
        self.totals[outcome] += 1
        for record in trials:
            for name, result in results_of(record).items():
                if result["score"] is not None and name in self.distributions:
                    self.distributions[name].add(result["score"], bool(result["passed"]))
        for cause in self.causes.count(_errors(trials)) if outcome == "error" else ():
            offer(row, cause)
        for each in standings:
            if each.outcomes[0] != "pass" or outcome == "pass":
                badness = -direction_of(each.scale) * (each.score or 0)
                urgent = each.outcomes[0] in ("error", "fail")
                offer(row, (each.name, each.outcomes[0]), badness, urgent=urgent)
            for flag in each.flags:
                offer(row, (each.name, flag), each.loss or 0)

    def _page_rows(self, chosen: set[int]) -> Iterator[PageRow]:
        own = SideReader(self._label, self._summary)
        readers = [
            SideReader(label, other.summary, is_run=isinstance(other, RunBaseline))
            for label, other in self._others
        ]
        sliced_by = list(next((each.slices for each in self._summary.measures.values()), ()))
        for trials, earlier in self._chosen_rows(chosen):
            first = trials[0]
            split = own.split(first)
            yield PageRow(
                first["row"],
                shorten(first["id"], 200),
                own.line_of(first),
                split.inputs(sliced_by),
                [each.mark() for each in self._marker.standings(trials)],
                [*map(SideReader.side, readers, earlier), own.side(trials, split)],
                self.causes.numbers_of(_errors(trials)),
                {column: slice_value(split.columns.get(column)) for column in sliced_by},
                _mean_cost(trials, "seconds"),
                _mean_cost(trials, "tokens"),
            )

    def _chosen_rows(self, chosen: set[int]) -> Iterator[tuple[list[Record], list[list[Record]]]]:
        assert self._summary.folder is not None
        rows, trials = sorted(chosen), self._summary.trials
        lines = {row * trials - back for row in rows for back in range(trials)}
        own = _by_row(RunFolder(self._summary.folder).records(lines))
        matches = [
            each.baseline.records([each.pairing.earlier[row - 1] for row in rows])
            for each in self._compared
        ]
        return ((trials, earlier) for trials, *earlier in zip(own, *matches, strict=True))


def _by_row(records: Iterable[Record]) -> Iterator[list[Record]]:
    return (list(own) for _, own in groupby(records, itemgetter("row")))


@cache
def _worst(outcomes: frozenset[Outcome]) -> Outcome:
    return next((each for each in WORST_FIRST if each in outcomes), WORST_FIRST[-1])


def _scales_of(summary: Summary) -> dict[str, Scale]:
    if not summary.measures:
        return {name: _SEVERITY for record in records_of(summary) for name in record["results"]}
    return {name: measure.scale for name, measure in summary.measures.items()}


def _named_rows(summary: Summary) -> Iterator[int]:
    """Yield the rows that the page's tables link to."""
    for change in summary.comparison.changes.values() if summary.comparison else ():
        yield from (flip.row for flip in change.flips)
    yield from (each.row for each in (summary.red_team.findings if summary.red_team else ()))


def _errors(trials: list[Record]) -> list[tuple[str, str]]:
    """Return each error with its criterion. A composite's would only repeat its part's."""
    results = (each for record in trials for each in record["results"].items())
    return [(name, result["error"]) for name, result in results if result["error"]]


def _mean_cost(trials: list[Record], key: Cost) -> float | None:
    known = [cost for record in trials if (cost := record.get(key)) is not None]
    return round(fmean(known), 3) if known else None
