"""A run as JUnit XML, with a test case for each gate, so that it is red when the verdict is.

Rows are not test cases: a row may fail under a gate that holds.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalreg.foundation.text import count, inert, quoted
from evalreg.reports import advice, wording
from evalreg.reports.rows import heading, result_lines
from evalreg.store.figures import GateResult
from evalreg.store.result import Record, outcome_of
from evalreg.store.saved_records import records_of, results_of
from evalreg.store.summary import Summary

#: How many rows a failed gate names.
EXAMPLES = 20

# The two characters that XML forbids and `inert` leaves.
_NOT_XML = re.compile("[\ufffe\uffff]")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(*summaries: Summary) -> Iterator[str]:
    """Yield one document, with a test suite for each run."""
    root = Element("testsuites", name="evalreg")
    for summary in summaries:
        _add_suite(root, summary)
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield tostring(root, encoding="unicode") + "\n"


def _add_suite(root: Element, summary: Summary) -> None:
    suite = _add(root, "testsuite", name=summary.suite)
    properties = _add(suite, "properties")
    for name, value in _properties(summary):
        _add(properties, "property", name=name, value=value)
    _add_run(suite, summary)
    records = _records_behind(summary)
    for gate in summary.gates:
        name = f"{wording.subject(gate)}: {wording.rule(gate)}"
        case = _add(suite, "testcase", classname=summary.suite, name=name, time="0")
        measured = f"measured: {wording.measured(gate)}"
        if gate.passed:
            _add(case, "system-out", measured)
        else:
            text = "\n".join([measured, *_examples(gate, summary, records)])
            _add(case, "failure", text, type=gate.rule, message=f"{name}; {measured}")
    for left_out in advice.partial(summary):
        case = _add(suite, "testcase", classname=summary.suite, name=f"partial run: {left_out}")
        _add(case, "skipped", message=left_out)
    if remarks := [*advice.notes(summary), *wording.spending(summary)]:
        _add(suite, "system-out", "\n".join(remarks))


def _properties(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "rows", str(summary.rows)
    for name, measure in summary.criteria.items():
        yield name, f"{measure.evaluator}@{measure.version or measure.digest}"
    if summary.trials > 1:
        yield "trials", str(summary.trials)
    yield from wording.origin(summary).items()
    yield from ((name, str(times)) for name, times in summary.retries.items())


def _add_run(suite: Element, summary: Summary) -> None:
    """Add the case that stands for whatever decides the verdict besides the gates."""
    case = _add(suite, "testcase", classname=summary.suite, name="the run finished", time="0")
    grounds = wording.grounds(summary)
    if summary.passed is None:
        _add(case, "skipped", "\n".join(wording.pending(summary)), message=grounds)
    elif not summary.passed and (summary.problems or all(gate.passed for gate in summary.gates)):
        _add(case, "error", "\n".join(summary.problems), message=grounds)


def _records_behind(summary: Summary) -> dict[int, list[Record]]:
    """Return the trials of the rows that the failed gates name. No further result is read."""
    found: dict[int, list[Record]] = {n: [] for gate in summary.gates for n in gate.rows[:EXAMPLES]}
    last = max(found, default=0)
    for record in takewhile(lambda each: each["row"] <= last, records_of(summary) if found else ()):
        found.get(record["row"], []).append(record)
    return found


def _examples(
    gate: GateResult, summary: Summary, records: dict[int, list[Record]]
) -> Iterator[str]:
    if gate.accept_mends and summary.comparison:
        yield from summary.comparison.differences
        if gate.absent:
            ids = quoted(summary.comparison.absent_ids, EXAMPLES)
            yield f"{count(gate.absent, 'row')} of the baseline absent: {ids}"
    shown, total = gate.rows[:EXAMPLES], gate.against - gate.absent
    if total:
        first = f", the first {len(shown)}" if len(shown) < total else ""
        yield from ("", f"{count(total, 'row')} against it{first}:")
    for row in shown:
        unmet = (
            [heading(record), *result_lines(gate.name, result, summary)]
            for record in records[row]
            if (result := results_of(record).get(gate.name)) and outcome_of(result) != "pass"
        )
        yield "\n  ".join(next(unmet, [heading(records[row][0])]))


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: _legal(value) for name, value in attributes.items()})
    element.text = _legal(text)
    return element


def _legal(text: str) -> str:
    return _NOT_XML.sub("\ufffd", inert(text))
