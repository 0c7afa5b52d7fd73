"""Reading saved runs."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.workspace.wiring import Wiring

if TYPE_CHECKING:
    from evalreg.suites.summary import Summary


class Reporting(Wiring):
    def report(
        self, run: str | os.PathLike[str], *, baseline: str | os.PathLike[str] | None = None
    ) -> Summary:
        """Return a saved run's summary; with a `baseline`, compared with it and gated again.

        A run is named by its folder, its name under `.evalreg/runs/`, or `latest`. Nothing is
        written.
        """
        from evalreg.suites.comparison import compare, find_baseline
        from evalreg.suites.gates import decide
        from evalreg.suites.records import records_of
        from evalreg.suites.run_folder import RunFolder

        runs = self._runs
        folder = RunFolder.find(run, runs)
        summary = folder.summary()
        if baseline is None:
            return summary
        earlier = find_baseline(baseline, runs, summary.suite, folder)
        if summary.pending:
            return summary
        return decide(replace(summary, comparison=compare(summary, records_of(summary), earlier)))
