"""A run as one HTML page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalreg.reports import advice, tables, wording
from evalreg.reports.page import links, shell
from evalreg.reports.page.grids import slice_grids
from evalreg.reports.page.run_rows import WORDS, RunRows
from evalreg.store.figures import GateResult
from evalreg.store.summary import Summary
from evalreg.verdict.comparison import baseline_of

#: The table of flips is a sample. The row browser has them all.
FLIPS = 6
#: The notes that stand under the gates. The others come before them.
_ON_GATES = ("missing:", "noise:", "hint:")

_BASELINE_IS_GONE = (
    "warning: the baseline has moved or changed since this run, so the rows show no old answers"
    " and only the first flips; give it again with `--baseline`"
)
#: The share of the axis that stays free at each end.
_MARGIN = 0.04


def render(summary: Summary) -> Iterator[str]:
    baseline = baseline_of(summary)
    rows = RunRows(summary, baseline)
    notes = advice.notes(summary)
    if summary.comparison and not baseline:
        notes.append(_BASELINE_IS_GONE)
    return shell.render(
        "run",
        summary=summary,
        notes=[note for note in notes if not note.startswith(_ON_GATES)],
        gate_notes=[note for note in notes if note.startswith(_ON_GATES)],
        words=WORDS,
        totals=rows.totals,
        gates=_gate_lines(summary, rows.gates),
        causes=rows.causes.commonest_first(),
        charts={name: each.chart() for name, each in rows.distributions.items()},
        slices=slice_grids(summary),
        flips=summary.comparison and tables.flips(summary.comparison, FLIPS),
        browser=rows.browser(),
    )


@dataclass(frozen=True)
class Gauge:
    """A gate's figures on an axis that runs from 0 at the left to 1."""

    value: float
    limit: float
    #: The stretch in which the gate fails.
    forbidden: tuple[float, float]
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class GateLine:
    """A gate with its interval in words, and its picture."""

    gate: GateResult
    interval: str
    gauge: Gauge | None
    address: str

    @property
    def is_routine(self) -> bool:
        """Whether it held and is one of many: a slice's gate, or a count of no rows."""
        is_zero = self.gate.unit == "rows" and not self.gate.value
        return self.gate.passed and (is_zero or bool(self.gate.slice))


def _gate_lines(summary: Summary, gates: Sequence[GateResult]) -> list[GateLine]:
    """Return a line for each gate, the most urgent first."""
    lines = []
    for number, gate in sorted(enumerate(gates, 1), key=lambda each: tables.by_urgency(each[1])):
        words = wording.interval(gate.interval) if gate.interval else ""
        address = links.of_gate(number, gate, summary)
        lines.append(GateLine(gate, words, _gauge(gate, summary), address))
    return lines


def _gauge(gate: GateResult, summary: Summary) -> Gauge | None:
    """Return a gate's picture, or None if it counts rows or has no value."""
    if gate.value is None or gate.unit == "rows":
        return None
    interval = gate.interval
    points = [gate.value, gate.limit, *(interval or ()), *_natural_range(gate, summary)]
    low, span = min(points), max(points) - min(points)

    def place(figure: float) -> float:
        return _MARGIN + (1 - 2 * _MARGIN) * ((figure - low) / span if span else 0.5)

    limit = place(gate.limit)
    forbidden = (0.0, limit) if gate.is_floor else (limit, 1.0)
    ends = (place(interval[0]), place(interval[1])) if interval else None
    return Gauge(place(gate.value), limit, forbidden, ends)


def _natural_range(gate: GateResult, summary: Summary) -> list[float]:
    """Return the ends of the axis, so that a small miss does not look like a large one."""
    if gate.unit == "share":
        return [0, 1]
    if gate.unit == "score" and gate.name in summary.measures:
        scale = summary.measures[gate.name].scale
        return [end for end in (scale.low, scale.high) if end is not None]
    return [0, 2 * gate.limit]
