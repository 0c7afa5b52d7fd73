"""Writing evaluators: starting a repository or a folder, and checking what is there."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.errors import EvalregError
from evalreg.workspace.wiring import Wiring

if TYPE_CHECKING:
    from evalreg.scaffold.writing import Scaffolded
    from evalreg.scoring.sdk_evaluator import SdkEvaluator
    from evalreg.source.folders import Loaded


class Authoring(Wiring):
    @staticmethod
    def init(path: str | os.PathLike[str] = ".", *, ci: str | None = None) -> Scaffolded:
        """Start a repository in `path`, with pipelines for `github` or `azure-pipelines`."""
        from evalreg.scaffold.repository import init

        return init(Path(path), ci)

    def new(self, name: str, *, type: str | None = None, like: str | None = None) -> Scaffolded:
        """Write a new evaluator of `type` (by default, code), or a copy of a shipped one."""
        from evalreg.scaffold.evaluator import new

        return new(self.root, name, type, like)

    def validate(self, names: Sequence[str] = ()) -> Loaded:
        """Check the named evaluators, or all, without running their code."""
        from evalreg.source.folders import load
        from evalreg.source.tree import EVALUATORS

        if not (self.root / EVALUATORS).is_dir():
            hint = "run this inside the repository, or start one with `evalreg init`"
            raise EvalregError(f"there is no `{EVALUATORS}/` folder in {self.root}", hint)
        return load(self.root, names)

    def evaluator(self, name: str, *, threshold: float | None = None) -> SdkEvaluator:
        """Return a folder as a callable for `azure.ai.evaluation.evaluate()`.

        It works until this workspace is closed.
        """
        from evalreg.kinds.criterion import Choices, build_criterion
        from evalreg.kinds.mapping import Available
        from evalreg.scoring.scorer import Grader, Scorer
        from evalreg.scoring.sdk_evaluator import SdkEvaluator

        source = self.validate([name]).valid()[name]
        definition = source.definition
        judge = self.environment.judge.value if self.environment.judge else None
        pin, choices = definition.pin(None), Choices(threshold)
        criterion, problems = build_criterion(name, pin, choices, Available(), judge)
        for problem in problems:
            raise EvalregError(problem.message, problem.hint)
        scorer = Scorer([Grader(criterion, definition, source.folder)], judge=self.judge)
        return SdkEvaluator(criterion, self._open.enter_context(scorer))
