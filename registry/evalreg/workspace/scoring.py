"""Jobs that need no project: payloads, cases, and scoring a suite on this machine."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.errors import EvalregError
from evalreg.workspace.wiring import Wiring

if TYPE_CHECKING:
    from evalreg.definition import Definition, Pin
    from evalreg.lock import Lock
    from evalreg.runs.cases import CaseReport
    from evalreg.runs.local import Machine
    from evalreg.scoring.process import Limits
    from evalreg.suites.answer_places import PlacesByName
    from evalreg.suites.payloads import Payloads
    from evalreg.suites.run_folder import RunFolder
    from evalreg.suites.suite import Suite
    from evalreg.suites.summary import Summary

PathLike = str | os.PathLike[str]


class Scoring(Wiring):
    def payload(
        self,
        suite: PathLike,
        *,
        only: Sequence[str] = (),
        limit: int | None = None,
        dataset: PathLike | None = None,
    ) -> Payloads:
        """Return a suite's payloads from the lockfile, offline."""
        from evalreg.suites.payloads import build_payloads

        loaded, lock = self._suite(suite, only), self.lock
        loaded.refuse_row_options(limit=limit, dataset=dataset)
        return build_payloads(
            loaded,
            lock,
            judge=self._judge_name,
            dataset=dataset,
            limit=limit,
            places=self._answer_places(loaded, lock),
        )

    def test(self, names: Sequence[str] = (), *, limits: Limits | None = None) -> CaseReport:
        """Run the cases of the named evaluators, or of all."""
        from evalreg.runs.cases import run_cases
        from evalreg.source.folders import load

        sources = list(load(self.root, names).valid().values())
        report = run_cases(sources, self._machine(limits), may_skip=not names)
        if not report.cases:
            hint = 'add a `cases.jsonl` with lines of `{"name": …, "item": {…}, "expect": 1.0}`'
            raise EvalregError("there are no cases that can run here", hint)
        return report

    def score(
        self,
        suite: PathLike,
        *,
        only: Sequence[str] = (),
        limit: int | None = None,
        dataset: PathLike | None = None,
        out: PathLike | None = None,
        baseline: PathLike | None = None,
        limits: Limits | None = None,
    ) -> Summary:
        """Grade a suite here with the working tree's evaluators, and save a run folder."""
        from evalreg.runs.local import score

        loaded = self._suite(suite, only)
        if loaded.red_team:
            hint = "use `evalreg run`; `evalreg simulate` makes harmless probes that work offline"
            raise EvalregError("a red-team suite needs a Foundry project", hint)
        definitions, pins = self._working_content(loaded)
        folder, earlier = self._folders(loaded, out, baseline)
        with self._rows(loaded, dataset) as (source, _), folder.draft() as draft:
            figures = score(
                loaded, definitions, pins, source, draft, self._machine(limits), limit=limit
            )
            summary = self._conclude(figures, draft, earlier)
        return replace(summary, folder=folder.path)

    @property
    def _judge_name(self) -> str | None:
        return self.environment.judge.value if self.environment.judge else None

    def _suite(self, path: PathLike, only: Sequence[str]) -> Suite:
        """A relative path is from the current folder, or else from the repository's root."""
        from evalreg.suites.suite import Suite

        from_root = not Path(path).exists() and (self.root / path).exists()
        return Suite.load(self.root / path if from_root else path).only(only)

    def _machine(self, limits: Limits | None = None) -> Machine:
        from evalreg.runs.local import Machine
        from evalreg.scoring.process import Limits

        return Machine(
            self.root,
            self.judge,
            self._judge_name,
            self.config.agents,
            limits or Limits(),
            self.listener,
        )

    def _own(self, suite: Suite) -> list[str]:
        """Return the suite's evaluators that have a folder here."""
        from evalreg.source.folders import folder_names

        return sorted(set(folder_names(self.root)).intersection(suite.evaluators))

    def _answer_places(self, suite: Suite, lock: Lock) -> PlacesByName:
        """A lockfile holds no code, but a folder with the pinned content shows what it reads."""
        from evalreg.source.folders import load
        from evalreg.suites.answer_places import answer_places

        sources = load(self.root, own).sources.values() if (own := self._own(suite)) else ()
        pinned = {pin.digest for pin in lock.pins.values()}
        return answer_places(
            each.definition for each in sources if each.definition.digest in pinned
        )

    def _working_content(self, suite: Suite) -> tuple[dict[str, Definition], dict[str, Pin]]:
        """Take each evaluator from its folder, or else as it is pinned."""
        from evalreg.runs.content_cache import pinned_content
        from evalreg.source.folders import load
        from evalreg.suites.binding import pins_of

        own, lock = self._own(suite), self.lock
        sources = load(self.root, own).valid() if own else {}
        definitions = {name: source.definition for name, source in sources.items()}
        unpinned = (
            each.pin(None)
            for name, each in definitions.items()
            if name not in lock.pins or lock.pins[name].digest != each.digest
        )
        pins = pins_of(suite, lock.with_pins(unpinned))
        others = [pin for name, pin in pins.items() if name not in own]
        cache = self.config.state_folder() / "content" if others else Path()
        definitions |= pinned_content(others, cache, self._fetch)
        return definitions, self._left_out(suite) | pins

    def _left_out(self, suite: Suite) -> dict[str, Pin]:
        """Return what is known of the evaluators that `--only` left out. None of them must work."""
        from evalreg.source.folders import load

        if not suite.left_out:
            return {}
        own = self._own(replace(suite, criteria=suite.left_out))
        sources = load(self.root, own).sources if own else {}
        return {**self.lock.pins, **{n: each.definition.pin(None) for n, each in sources.items()}}

    def _fetch(self, pins: list[Pin]) -> dict[str, Definition]:
        from evalreg.release.verify import check_pins

        return check_pins(self.project().catalog, pins)

    def _folders(
        self, suite: Suite, out: PathLike | None, baseline: PathLike | None
    ) -> tuple[RunFolder, RunFolder | None]:
        """Return the new run's folder and the baseline's, before anything is spent."""
        from evalreg.suites.run_folder import RunFolder

        if not out:
            # Made now, with its .gitignore, since rows and answers will land in it.
            self.config.state_folder()
        folder = RunFolder.choose(Path(out) if out else None, self._runs, suite.name)
        return folder, self._baseline(baseline, folder, suite.name)

    def _baseline(self, name: PathLike | None, folder: RunFolder, suite: str) -> RunFolder | None:
        from evalreg.suites.comparison import baseline_summary, find_baseline

        if name is None:
            return None
        earlier = find_baseline(name, self._runs, suite, folder)
        if earlier.path.resolve() == folder.path.resolve():
            raise EvalregError("the run would replace its own baseline", "choose another `--out`")
        baseline_summary(earlier)
        return earlier

    @contextmanager
    def _rows(self, suite: Suite, dataset: PathLike | None) -> Iterator[tuple[Path, str | None]]:
        """Yield the dataset's file, with its id where it is registered in the project."""
        from evalreg.suites.preparation import locate

        source = locate(suite, dataset)
        if isinstance(source, Path):
            yield source, None
            return
        with tempfile.TemporaryDirectory() as scratch:
            file_id, file = self.project().datasets.download(
                source.name, source.version, Path(scratch)
            )
            yield file, file_id

    def _conclude(self, figures: Summary, folder: RunFolder, baseline: RunFolder | None) -> Summary:
        from evalreg.suites.comparison import compare
        from evalreg.suites.gates import decide

        if baseline:
            figures = replace(figures, comparison=compare(figures, folder.records(), baseline))
        summary = decide(figures)
        folder.save(summary)
        return summary
