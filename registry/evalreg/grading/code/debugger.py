"""One call of a code evaluator under `pdb`, in this process, showing the author's own files."""

import ast
import pdb
import sys
import traceback
from pathlib import Path
from types import FrameType, FunctionType, ModuleType

from evalreg.foundation.definition import Json
from evalreg.grading.code.worker import FILENAME
from evalreg.source.adapter import AUTHORS_GRADE
from evalreg.source.bundle import origin
from evalreg.source.tree import LIBRARY


class _Debugger(pdb.Pdb):
    """A `pdb` that steps over the adapter."""

    def stop_here(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename != FILENAME and super().stop_here(frame)


def debug(code_text: str, folder: Path, sample: Json, item: Json) -> None:
    """Stop as `grade` begins, and again at an exception that ends it."""
    debugger = _Debugger()
    # Dataclasses and pydantic look their module up by name.
    module = sys.modules["grade"] = ModuleType("grade")
    try:
        _load(code_text, folder, module)
        debugger.runcall(module.grade, sample, item)
    except Exception as error:
        debugger.message("".join(traceback.format_exception_only(error)).rstrip())
        debugger.reset()
        debugger.interaction(None, error.__traceback__)
    finally:
        del sys.modules["grade"]


def _load(code_text: str, folder: Path, module: ModuleType) -> None:
    """Run the bundle statement by statement, each under the file and line that it came from."""
    statements = ast.parse(code_text).body
    futures: list[ast.stmt] = [
        each
        for each in statements
        if isinstance(each, ast.ImportFrom) and each.module == "__future__"
    ]
    for statement in statements:
        filename = FILENAME
        if found := origin(code_text, statement.lineno):
            file, line = found
            is_shared = file.startswith(f"{LIBRARY}/") and not (folder / LIBRARY).is_dir()
            filename = str((folder.parent if is_shared else folder) / file)
            ast.increment_lineno(statement, line - statement.lineno)
        if statement not in futures:
            exec(compile(ast.Module([*futures, statement], []), filename, "exec"), vars(module))
    if isinstance(grade := getattr(module, AUTHORS_GRADE, None), FunctionType):
        grade.__code__ = grade.__code__.replace(co_name="grade")
