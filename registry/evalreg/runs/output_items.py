"""From a run's output items to one entry per row that was sent."""

from collections.abc import Iterable

from evalreg.definition import Json
from evalreg.kinds.mapping import SAMPLE_FIELDS, resolve
from evalreg.runs.ledger import Entry, Ledger
from evalreg.runs.shipping import Shipment
from evalreg.suites.binding import Binding
from evalreg.suites.results import (
    as_object,
    as_objects,
    entries_by_name,
    error_in,
    errored,
    read_entries,
    status_fault,
)
from evalreg.text import count


def read_item(binding: Binding, item: Json) -> Entry:
    """Read one output item. A fault of the whole item is an error for every criterion."""
    sample = _captured(item) if binding.suite.target else None
    fault = error_in(item)
    answered = bool(sample and (sample["output_text"] or sample.get("tool_calls")))
    if fault and binding.suite.target and ("TARGET_INVOCATION" in fault or not answered):
        return all_errored(binding, f"the target call failed: {fault}", target_failed=True)
    if template := _unfilled_template(binding, item):
        message = f"the service sent the target `{template}` instead of the row's value"
        return all_errored(binding, message, target_failed=True)
    by_name = entries_by_name(item)
    results = {
        each.name: read_entries(each, by_name.get(each.name, ())) for each in binding.criteria
    }
    if not fault and (status := status_fault(item, "row")) and not Entry(results).errors():
        fault = status
    if fault:
        results = {name: r if r["error"] else errored(fault) for name, r in results.items()}
    return Entry(results, sample)


def all_errored(binding: Binding, message: str, *, target_failed: bool = False) -> Entry:
    return Entry({each.name: errored(message) for each in binding.criteria}, None, target_failed)


def _unfilled_template(binding: Binding, item: Json) -> str | None:
    """Return a template that reached the target as it is. A row may quote one, too."""
    if not binding.suite.target:
        return None
    asked = str(as_objects(as_object(item.get("sample")).get("input")))
    row, templates = as_object(item.get("datasource_item")), binding.suite.target.templates
    unfilled = (each for each in templates if each in asked)
    return next(
        (u for u in unfilled if all(u not in str(resolve(t, row)) for t in templates)), None
    )


def _captured(item: Json) -> Json | None:
    row = as_object(item.get("datasource_item"))
    nested = as_object(row.get("sample"))
    fields = {name: row.get(f"sample.{name}", nested.get(name)) for name in SAMPLE_FIELDS}
    sample = {name: value for name, value in fields.items() if value is not None}
    return sample if isinstance(sample.get("output_text"), str) else None


def read_run(shipment: Shipment, items: Iterable[Json], ledger: Ledger, absence: str) -> str | None:
    """Put an entry in `ledger` for every row sent; a row with no item gets the error `absence`.

    Returns a problem where items fit no row, since then the others may be misjoined too.
    """
    indices, strays = shipment.indices, 0
    seen = bytearray(len(indices))
    for item in items:
        position = str(item.get("datasource_item_id"))
        if not position.isdecimal() or int(position) >= len(indices):
            strays += 1
            continue
        index, entry = indices[int(position)], read_item(shipment.binding, item)
        ledger.put(index, _agreed(ledger.get(index), entry) if seen[int(position)] else entry)
        seen[int(position)] = True
    for index, arrived in zip(indices, seen, strict=True):
        if not arrived:
            ledger.put(index, all_errored(shipment.binding, absence))
    return (
        f"the service returned {count(strays, 'output item')} for no row that was sent"
        if strays
        else None
    )


def _agreed(first: Entry, second: Entry) -> Entry:
    """Two items for one row count only where they say the same."""
    clash = errored("the service returned the row twice, with different results")
    results = {
        name: one if one == second.results[name] else clash for name, one in first.results.items()
    }
    return Entry(results, first.sample, first.target_failed or second.target_failed)
