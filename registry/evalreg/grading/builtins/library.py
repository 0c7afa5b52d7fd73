"""Finding, loading and calling the classes of `azure-ai-evaluation`."""

import logging
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module, metadata
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import shorten
from evalreg.grading.judge.replies import NoVerdictError

DISTRIBUTION = "azure-ai-evaluation"
_PACKAGE = "azure.ai.evaluation"
# Two threads that enter the package by different modules would deadlock on its circular imports.
_IMPORTING = threading.Lock()
#: The library downloads each of these that it does not find, even for a metric that needs none.
_NLTK_DATA = {
    "perluniprops": "misc",
    "punkt": "tokenizers",
    "punkt_tab": "tokenizers",
    "wordnet": "corpora",
}
_INSTALL = 'install evalreg with its `builtins` extra: `pip install ".[builtins]"` in its clone'


def version(evaluator: str) -> str:
    """Return the library's version without importing it, which takes seconds."""
    try:
        return metadata.version(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        message = f"`{evaluator}` needs a Foundry project, or the `builtins` extra to run here"
        raise EvalregError(message, _INSTALL) from None


@cache
def evaluator_class(path: str) -> Any:
    """Return the class at `module.Class` among the library's evaluators."""
    # With no handler, Python prints the library's warnings, and they quote the rows.
    logging.getLogger(_PACKAGE).addHandler(logging.NullHandler())
    module, name = path.split(".")
    try:
        with _IMPORTING:
            return getattr(import_module(f"{_PACKAGE}._evaluators.{module}"), name)
    except (ImportError, AttributeError) as error:
        message = f"the installed {DISTRIBUTION} cannot provide `{name}`: {error}"
        raise EvalregError(message, _INSTALL) from None


def require_nltk_data(evaluator: str) -> None:
    """Refuse to go on where the library would start a download."""
    find, missing = import_module("nltk.data").find, []
    for name, folder in _NLTK_DATA.items():
        try:
            find(f"{folder}/{name}.zip")
        except LookupError:
            missing.append(name)
    if missing:
        message = f"`{evaluator}` needs NLTK data that is not on this machine"
        hint = f"fetch it once with `python -m nltk.downloader {' '.join(missing)}`"
        raise EvalregError(message, f"{hint}, or set NLTK_DATA to a folder that holds it")


def call(evaluator: Callable[..., Json], inputs: Json) -> Json:
    """Return the evaluator's result. The library raises all kinds of errors for a bad row."""
    try:
        return evaluator(**inputs)
    except (EvalregError, NoVerdictError):
        raise
    except Exception as error:
        raise NoVerdictError(f"{type(error).__name__}: {shorten(str(error), 300)}") from None
