"""All that a run knows of one evaluator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from evalreg.foundation.definition import Definition, Pin
from evalreg.suite.reads import Reads, reads_of


@dataclass(frozen=True)
class Evaluator:
    """A pin, with its content if that is at hand: a lockfile alone holds no code."""

    pin: Pin
    definition: Definition | None = None
    #: Where each file of its code is, if that is not in `evaluators/`.
    origins: Mapping[str, Path] = field(default_factory=dict)

    @cached_property
    def reads(self) -> Reads | None:
        """What its code reads. None if it is no code evaluator, or its code is not at hand."""
        has_code = self.definition is not None and self.definition.body.get("code_text")
        return reads_of(self.definition) if self.definition and has_code else None


#: By name. It may also hold those of the criteria that `--only` left out.
Evaluators = Mapping[str, Evaluator]
