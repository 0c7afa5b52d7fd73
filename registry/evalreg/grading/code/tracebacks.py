"""A worker's traceback, as the evaluator's author should read it."""

import re
from collections.abc import Mapping
from pathlib import Path

from evalreg.foundation.definition import Definition
from evalreg.foundation.diagnostics import display
from evalreg.grading.code.worker import FILENAME
from evalreg.source.adapter import AUTHORS_GRADE
from evalreg.source.bundle import origin
from evalreg.source.sandbox import PACKAGES
from evalreg.source.tree import EVALUATORS, LIBRARY

_FRAME = re.compile(rf'  File "{FILENAME}", line (\d+)(.*\n(?:    .*\n)*)')
_MISSING = re.compile(rf"^ModuleNotFoundError: No module named '({'|'.join(PACKAGES)})'", re.M)
_INSTALL = (
    "Foundry's sandbox has this package. To have it locally, install evalreg with its `sandbox`"
    ' extra: `pip install ".[sandbox]"` in its clone'
)


def explained(
    error: str, definition: Definition, folder: Path | None, origins: Mapping[str, Path]
) -> str:
    """Return the error with the author's files and lines in place of the bundle's."""
    own = f"{EVALUATORS}/{definition.name}"
    library = own if folder and (folder / LIBRARY).is_dir() else EVALUATORS

    def place(frame: re.Match[str]) -> str:
        if found := origin(definition.body.get("code_text") or "", int(frame[1])):
            home = library if found[0].startswith(f"{LIBRARY}/") else own
            file = display(origins[found[0]]) if found[0] in origins else f"{home}/{found[0]}"
            return f'  File "{file}", line {found[1]}{frame[2]}'
        # A frame of ours says nothing, unless the fault is there, as a class's missing key is.
        is_innermost = not error.startswith("  ", frame.end())
        return f'  File "<evalreg adapter>"{frame[2]}' if is_innermost else ""

    text = re.sub(rf"{AUTHORS_GRADE}\w*", "grade", _FRAME.sub(place, error)).rstrip()
    return f"{text}\n{_INSTALL}" if _MISSING.search(text) else text
