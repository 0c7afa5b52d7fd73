"""Runs side by side, in each format of a report."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from xml.etree.ElementTree import Element, fromstring, indent, tostring

from evalreg.definition import Json
from evalreg.reports import junit, markdown, terminal, wording
from evalreg.reports.side_by_side import SideBySide, folder_of
from evalreg.reports.trends import trends_of
from evalreg.verdict.baseline import RunBaseline


def as_text(runs: SideBySide, width: int) -> Iterator[terminal.Toned]:
    parts = [list(terminal.table_lines(table)) for table in runs.tables()]
    parts.append(list(terminal.wrapped((f"note: {note}" for note in runs.notes()), width, "error")))
    for part in filter(None, parts):
        yield from (*part, ("", None))
    yield f"{runs.verdict.upper()}: {runs.grounds}", wording.outcome(runs.passed)


def as_json(runs: SideBySide) -> Json:
    names = runs.names
    return {
        "passed": runs.passed,
        "runs": [{"run": names[letter]} | run.to_dict() for letter, run in runs.runs.items()],
        "against_first": [
            {"run": names[letter]} | asdict(each) for letter, each in runs.comparisons.items()
        ],
    }


def as_markdown(runs: SideBySide) -> Iterator[str]:
    heading = f"## {markdown.MARKS[runs.passed]} {runs.verdict}: {runs.grounds}"
    blocks = [
        heading,
        *map(markdown.table, runs.tables()),
        markdown.listed_notes(list(runs.notes())),
    ]
    return (f"{block}\n\n" for block in blocks if block)


def as_junit(runs: SideBySide) -> Iterator[str]:
    """Yield a test suite for each run, named after its folder too."""
    root = Element("testsuites", name="evalreg")
    for letter, run in runs.runs.items():
        named = replace(run, suite=f"{run.suite} ({runs.names[letter]})")
        root.extend(fromstring("".join(junit.render(named))))
    for total in ("tests", "failures", "errors", "skipped"):
        root.set(total, str(sum(int(suite.attrib[total]) for suite in root)))
    indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield tostring(root, encoding="unicode") + "\n"


def as_html(runs: SideBySide) -> Iterator[str]:
    """Yield a page whose rows are those of the last run, each beside its matches in the others."""
    from evalreg.reports.page import shell
    from evalreg.reports.page.run_rows import RunRows

    *earlier, last = runs.runs
    labels = {
        letter: f"{letter} · {runs.runs[letter].label or name}"
        for letter, name in runs.names.items()
    }
    others = [(labels[letter], RunBaseline(folder_of(runs.runs[letter]))) for letter in earlier]
    rows = RunRows(
        replace(runs.runs[last], comparison=runs.comparisons[last]), labels[last], others
    )
    trends = trends_of(list(runs.runs.values()))
    return shell.render("side_by_side", runs=runs, last=last, trends=trends, browser=rows.browser())
