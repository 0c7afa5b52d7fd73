"""A run as one HTML page."""

from collections.abc import Iterator

from evalreg.reports import advice, tables
from evalreg.reports.page import shell
from evalreg.reports.page.gauges import gate_lines
from evalreg.reports.page.grids import slice_grids
from evalreg.reports.page.run_rows import WORDS, RunRows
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
        gates=gate_lines(summary, rows.gates),
        causes=rows.causes.commonest_first(),
        charts={name: each.chart() for name, each in rows.distributions.items()},
        slices=slice_grids(summary),
        flips=summary.comparison and tables.flips(summary.comparison, FLIPS),
        browser=rows.browser(),
    )
