"""Tables whose cells are tinted and lead to their rows, such as slices by criteria."""

import math
from dataclasses import dataclass

from evalreg.foundation.text import count
from evalreg.reports import wording
from evalreg.reports.page import links
from evalreg.store.figures import Figures
from evalreg.store.summary import Summary

#: A smaller share of failures gets no tint, so that the bad cells stand out.
_NOTABLE = 0.1


@dataclass(frozen=True)
class Cell:
    """A figure, with a smaller `note` under it."""

    text: str
    note: str = ""
    address: str = ""
    #: How much of it is bad, from 0 to 1. It sets the tint, and None leaves the cell plain.
    bad_share: float | None = None
    #: Whether it fails a gate.
    unmet: bool = False

    @property
    def classes(self) -> str:
        is_plain = self.bad_share is None or 0 < self.bad_share < _NOTABLE
        heat = [] if is_plain else [f"heat-{math.ceil(4 * (self.bad_share or 0))}"]
        tone = "fail" if self.unmet or self.bad_share else "pass"
        return " ".join([tone, *heat, *["unmet"] * self.unmet])


@dataclass(frozen=True)
class Grid:
    """What the macro `grid` draws. Each line has a cell for its title, and one for each column."""

    corner: str
    columns: list[str]
    lines: list[tuple[Cell, list[Cell]]]


def slice_grids(summary: Summary) -> list[Grid]:
    """Return a grid of values by criteria for each column that the run is sliced by."""
    columns = next((measure.slices for measure in summary.measures.values()), {})
    return [_slice_grid(summary, column, list(values)) for column, values in columns.items()]


def _slice_grid(summary: Summary, column: str, values: list[str]) -> Grid:
    unmet = {(gate.name, *gate.slice) for gate in summary.gates if gate.slice and not gate.passed}
    lines = []
    for value in values:
        figures = {name: each.slices[column][value] for name, each in summary.measures.items()}
        rows = max(each.rows or 0 for each in figures.values())
        title = Cell(value, count(rows, "row"), links.view((column, value)))
        cells = [
            _slice_cell(
                each, links.view((column, value), criterion=name), (name, column, value) in unmet
            )
            for name, each in figures.items()
        ]
        lines.append((title, cells))
    lines.sort(
        key=lambda line: max((cell.unmet, cell.bad_share or 0) for cell in line[1]), reverse=True
    )
    return Grid(column, list(summary.measures), lines)


def _slice_cell(figures: Figures, address: str, unmet: bool) -> Cell:
    rate = figures.pass_rate
    interval = wording.interval(figures.pass_rate_interval, wording.percent)
    mean = wording.fixed(figures.mean)
    note = interval if mean == wording.fixed(rate) else f"{interval} · mean {mean}"
    return Cell(wording.percent(rate), note, address, None if rate is None else 1 - rate, unmet)
