"""Where a run came from: when it started, at which commit, and with which options."""

import os
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from evalreg.catalog.git import Git
from evalreg.context import Context
from evalreg.results.run_folder import RunFolder
from evalreg.results.summary import Partial, Summary
from evalreg.run.options import RunOptions
from evalreg.run.prepare import PreparedRun
from evalreg.suite.spec import SuiteSpec


@dataclass(frozen=True)
class Origin:
    """What a summary records of how its run was started. It is noted at the start."""

    time: str | None = None
    commit: str | None = None
    environment: str | None = None
    target: str | None = None
    label: str | None = None
    suite_file: str | None = None
    limit: int | None = None
    left_out_criteria: list[str] = field(default_factory=list)
    left_out_composites: list[str] = field(default_factory=list)

    def after_reading(self, run: PreparedRun, answers: RunFolder | None) -> "Origin":
        """Return the origin with a `limit` only if that left rows out.

        With no target, the rows are those of the run `answers`, so its limit counts too.
        """
        if not run.source.is_whole():
            return self
        earlier = answers.summary().partial if answers and not run.suite.target else None
        return replace(self, limit=earlier.limit if earlier else None)

    def stamp(self, summary: Summary) -> Summary:
        """Return the summary with this origin, marked as partial if anything was left out."""
        limit = self.limit if self.limit and summary.rows >= self.limit else None
        partial = Partial(limit, self.left_out_criteria, self.left_out_composites)
        return replace(
            summary,
            time=self.time,
            commit=self.commit,
            environment=self.environment,
            target=self.target,
            label=self.label,
            suite_file=self.suite_file,
            partial=None if partial == Partial() else partial,
        )


def origin_of(context: Context, suite: SuiteSpec, options: RunOptions) -> Origin:
    """Return the origin of a run that starts now."""
    composites = suite.document.data.get("composites", {})
    return Origin(
        datetime.now(UTC).isoformat(timespec="microseconds"),
        Git(context.root).ask("rev-parse", "--verify", "HEAD"),
        context.environment.name,
        next(iter(suite.target.who.values())) if suite.target else None,
        options.label,
        suite_file(context, suite),
        options.limit,
        list(suite.left_out),
        [name for name in composites if name not in suite.composites],
    )


def suite_file(context: Context, suite: SuiteSpec) -> str:
    """Return the suite's path from the root, which is the same in every checkout."""
    path = suite.folder.resolve() / suite.document.path.name
    try:
        return Path(os.path.relpath(path, context.root.resolve())).as_posix()
    except ValueError:
        # On Windows, there is no way from one drive to another.
        return path.as_posix()
