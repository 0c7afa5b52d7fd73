"""The functions that play a project's agents and models on this machine."""

from collections.abc import Mapping
from pathlib import Path

from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import nearest
from evalreg.suite.target import DEFAULT_TIMEOUT
from evalreg.targets.callable import Function, load_function


def missing_stand_in(name: str, stand_ins: Mapping[str, str]) -> EvalregError:
    """Return the refusal of a name that nothing stands in for."""
    hint = (
        f'add `"{name}" = "file.py:function"` under `[emulator.agents]` in evalreg.toml,'
        " or use `evalreg run` with a project"
    )
    if match := nearest(name, stand_ins):
        hint = f"did you mean `{match}`? If not, {hint}"
    return EvalregError(f"there is no stand-in for `{name}`, which is hosted in Foundry", hint)


def load_stand_in(
    name: str, stand_ins: Mapping[str, str], root: Path, timeout: float = DEFAULT_TIMEOUT
) -> Function:
    """Import the function that plays the agent or model `name`."""
    if name not in stand_ins:
        raise missing_stand_in(name, stand_ins)
    return load_function(stand_ins[name], root, timeout)
