"""The failures that evalreg expects. Anything else is a bug."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalreg.foundation.privacy import masked

if TYPE_CHECKING:
    from collections.abc import Iterable

    from evalreg.foundation.diagnostics import Diagnostic


class EvalregError(Exception):
    """The job could not be done. `hint` is the next step."""

    exit_status = 2

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message = masked(message)
        self.hint = hint and masked(hint)
        super().__init__(f"{self.message}\nhint: {self.hint}" if hint else self.message)


class InputError(EvalregError):
    """Files have faults; `diagnostics` lists every one that was found."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))


class InvalidEvaluatorError(InputError):
    """Evaluator folders have faults, so nothing was uploaded or graded."""

    exit_status = 1


class ServiceError(EvalregError):
    """The project refused a request, or did not answer.

    `status` is the HTTP status, or None where no reply came. `outcome_unknown` is true where a
    write may have taken effect all the same.
    """

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        *,
        status: int | None = None,
        code: str | None = None,
        outcome_unknown: bool = False,
    ) -> None:
        super().__init__(message, hint)
        self.status = status
        self.code = code
        self.outcome_unknown = outcome_unknown
