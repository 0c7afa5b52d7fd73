"""Setting an evaluator's results beside their labels, and computing the figures."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import orjson
from xxhash import xxh3_64_hexdigest

from evalreg.calibration.findings import Calibration, Dispute, Raters, Stability, UnsteadyRow
from evalreg.calibration.labels import LabelledRows
from evalreg.calibration.ranks import kendall_tau, krippendorff_alpha
from evalreg.calibration.ratings import Label, verdict_of
from evalreg.calibration.thresholds import best_threshold
from evalreg.evidence.agreement import MIN_LABELS, Agreement, Confusion
from evalreg.evidence.stamp import Evidence, GradedIn
from evalreg.foundation.statistics import Sample, t_interval, wilson
from evalreg.kinds.scale import Scale
from evalreg.store.result import GradedBlock, Result, outcome_of
from evalreg.suite.binding import Binding
from evalreg.suite.slices import Slicer

#: How many disputed rows are kept whole, for each cell of the confusion matrix.
DISPUTES_KEPT = 250
#: A row's cell by its label and its verdict, in the order of the fields of `Confusion`.
_CELLS: dict[tuple[bool | None, bool | None], str] = {
    (True, True): "pass/pass",
    (True, False): "pass/fail",
    (False, True): "fail/pass",
    (False, False): "fail/fail",
    (True, None): "pass/error",
    (False, None): "fail/error",
}


class LabelTally:
    """Takes one criterion's graded blocks in the order of its labels."""

    def __init__(self, binding: Binding, rows: LabelledRows) -> None:
        (self._criterion,) = binding.criteria
        self._rows, self._trials = rows, binding.suite.trials
        self._slicer = Slicer(binding.suite.slices) if binding.suite.slices else None
        self._hashes: list[str] = []
        self._cells: list[str] = []
        self._scores: list[float | None] = []
        self._slices: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self._disputes: list[Dispute] = []
        self._kept: Counter[str] = Counter()
        self._flipped = 0
        self._flips: list[UnsteadyRow] = []

    def add(self, graded: GradedBlock) -> None:
        block, trials, start = graded.block, self._trials, len(self._cells)
        every = graded.results[self._criterion.name]
        results, lines = every[::trials], block.lines[::trials]
        labels = self._rows.labels[start : start + len(results)]
        cells = [
            _CELLS[label.passed, result["passed"]]
            for label, result in zip(labels, results, strict=True)
        ]
        self._cells += cells
        self._scores += [result["score"] for result in results]
        self._hashes += map(xxh3_64_hexdigest, lines)
        for offset, outcomes in _flipped(every, trials) if trials > 1 else ():
            self._flipped += 1
            if len(self._flips) < DISPUTES_KEPT:
                line, labelled = self._rows.line_numbers[start + offset], labels[offset].word
                self._flips.append(
                    UnsteadyRow(line, block.ids[offset * trials], labelled, outcomes)
                )
        slices = self._slicer.of(block.rows[::trials]) if self._slicer else {}
        for column, values in slices.items():
            for value, cell in zip(values, cells, strict=True):
                self._slices[column][value][cell] += 1
        for cell in set(cells) - {"pass/pass", "fail/fail"}:
            if room := DISPUTES_KEPT - self._kept[cell]:
                offsets = [offset for offset, each in enumerate(cells) if each == cell][:room]
                self._kept[cell] += len(offsets)
                self._disputes += (
                    Dispute(
                        self._rows.line_numbers[start + offset],
                        block.ids[offset * trials],
                        labels[offset],
                        results[offset],
                        orjson.loads(lines[offset]),
                        {column: values[offset] for column, values in slices.items()},
                    )
                    for offset in offsets
                )

    def verdicts(self) -> dict[str, str]:
        """Return each row's cell by the row's hash."""
        return dict(zip(self._hashes, self._cells, strict=True))

    def calibration(
        self, graded: GradedIn, judge_models: Sequence[str], problems: list[str]
    ) -> Calibration:
        """Return the figures, with no bar applied yet."""
        criterion, scale = self._criterion, self._criterion.scale
        labels, counts = self._rows.labels[: len(self._cells)], _confusion(Counter(self._cells))
        numbers = [each.number for each in labels if each.number is not None]
        scores = [
            s for s, each in zip(self._scores, labels, strict=True) if each.number is not None
        ]
        errors = Sample()
        errors.extend([s - n for s, n in zip(scores, numbers, strict=True) if s is not None])
        error_interval = t_interval(errors) if errors.size >= MIN_LABELS else None
        evidence = Evidence(
            **vars(Agreement.of(counts)),
            digest=criterion.pin.digest,
            judge=criterion.judge,
            judge_models=list(judge_models),
            graded=graded,
            metric=scale.metric,
            threshold=scale.threshold,
            kendall_tau=kendall_tau(numbers, scores) if len(numbers) >= MIN_LABELS else None,
        )
        return Calibration(
            criterion.pin.name,
            criterion.pin.version,
            scale,
            self._rows.source,
            evidence,
            self._rows.unlabelled,
            len(self._rows.tied),
            self._rows.repeated,
            errors.mean if error_interval else None,
            list(error_interval) if error_interval else None,
            _raters(labels + self._rows.tied, scale),
            self._stability(),
            best_threshold(self._scored(labels, True), self._scored(labels, False), scale, counts),
            {
                column: {value: Agreement.of(_confusion(cells[value])) for value in sorted(cells)}
                for column, cells in self._slices.items()
            },
            sorted(self._disputes, key=lambda each: each.line),
            problems,
        )

    def _scored(self, labels: list[Label], passed: bool) -> list[float]:
        both = zip(self._scores, labels, strict=True)
        return [score for score, label in both if label.passed is passed and score is not None]

    def _stability(self) -> Stability | None:
        if self._trials == 1:
            return None
        flipped, rows = self._flipped, len(self._cells)
        interval = list(wilson(flipped, rows))
        return Stability(self._trials, flipped, flipped / rows, interval, self._flips)


def _confusion(cells: Counter[str]) -> Confusion:
    return Confusion(*(cells[cell] for cell in _CELLS.values()))


def _flipped(results: Sequence[Result], trials: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the offset of each row that both passed and failed, with its trials' outcomes."""
    for first in range(0, len(results), trials):
        outcomes: list[str] = [outcome_of(each) for each in results[first : first + trials]]
        if "pass" in outcomes and "fail" in outcomes:
            yield first // trials, outcomes


def _raters(labels: list[Label], scale: Scale) -> Raters | None:
    rated = Counter(label for label in labels if len(label.ratings) > 1)
    if rated.total() < MIN_LABELS:
        return None
    are_numbers = all(label.number is not None for label in rated)
    units: Counter[tuple[float, ...]] = Counter()
    pairs = agreeing = 0
    for label, times in rated.items():
        verdicts = tuple(verdict_of(each, scale) for each in label.ratings)
        units[label.ratings if are_numbers else verdicts] += times
        pairs += times * math.comb(len(verdicts), 2)
        agreeing += times * sum(math.comb(verdicts.count(each), 2) for each in (True, False))
    return Raters(rated.total(), agreeing / pairs, krippendorff_alpha(units))
