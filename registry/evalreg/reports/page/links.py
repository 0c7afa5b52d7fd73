"""Addresses of the rows behind a figure. scripts/view.js reads them."""

from collections.abc import Callable, Mapping, Sequence
from urllib.parse import urlencode

from evalreg.reports.blocks import Table, TableLine
from evalreg.store.figures import GateResult
from evalreg.store.summary import Summary

#: A line's cells, or their addresses, by the titles of its table's columns.
Cells = Mapping[str, str]


def view(where: Sequence[str] | None = None, **keys: object) -> str:
    """Return the address of a view. `where` is a column and the value that it must have."""
    column = {f"is.{where[0]}": where[1]} if where else {}
    return "#" + urlencode(keys | column or {"show": "all"})


def of_gate(number: int, gate: GateResult, summary: Summary) -> str:
    """Return the address of the rows that decide a gate, those that weigh most first."""
    keys: dict[str, object] = {"criterion": gate.name} if gate.name in summary.measures else {}
    if gate.unit in ("seconds", "tokens", "change"):
        keys["order"] = gate.unit
    elif gate.unit == "score":
        keys["order"] = "lowest" if gate.is_floor else "highest"
    if gate.rows:
        return view(None, **keys, gate=number)
    # With no row against it, a rate is at its best: 1 for a floor, and 0 for a ceiling.
    if gate.unit == "share" and gate.value not in (None, gate.is_floor):
        keys["show"] = "unmet"
    return view(gate.slice, **keys)


def of_line(table: Table, line: TableLine, link: Callable[[Cells], Cells] | None) -> Cells:
    """Return the addresses of a line's cells. A count of none leads nowhere."""
    cells = dict(zip(table.columns, line.cells, strict=True))
    addresses = link(cells) if link else {}
    return {title: address for title, address in addresses.items() if cells.get(title) != "0"}


def of_change(cells: Cells) -> Cells:
    name = cells["Criterion"]
    return {
        "Change": view(criterion=name, order="change"),
        "Broke": view(criterion=name, show="broke", order="change"),
        "Fixed": view(criterion=name, show="fixed"),
        "Lost": view(criterion=name, show="lost", order="change"),
        "Gained": view(criterion=name, show="gained", order="gain"),
    }


def of_row(cells: Cells) -> Cells:
    """Link a flip to its row."""
    return dict.fromkeys(("Row", "Id", "After"), view(row=cells["Row"]))
