"""What a CI system is told: findings that mark a line of a pull request, and a step's outputs."""

from collections.abc import Mapping
from pathlib import Path

from evalreg.foundation.diagnostics import Diagnostic, display
from evalreg.foundation.text import inert


def annotation(diagnostic: Diagnostic, environ: Mapping[str, str]) -> str | None:
    """Return the command for the CI system that `environ` belongs to, if there is one."""
    level = "error" if diagnostic.is_error else "warning"
    text = f"{diagnostic.message}\nhint: {diagnostic.hint}"
    line = diagnostic.line or 1
    if environ.get("GITHUB_ACTIONS") == "true":
        file = _escape(_file(diagnostic, environ.get("GITHUB_WORKSPACE")), "%25", ":,")
        return f"::{level} file={file},line={line},title={diagnostic.code}::{_escape(text, '%25')}"
    if environ.get("TF_BUILD"):
        file = _escape(_file(diagnostic, environ.get("BUILD_SOURCESDIRECTORY")), "%AZP25", ";]")
        place = f"sourcepath={file};linenumber={line};code={diagnostic.code}"
        return f"##vso[task.logissue type={level};{place}]{_escape(text, '%AZP25')}"
    return None


def step_output(name: str, value: bool, environ: Mapping[str, str]) -> str | None:
    """Set a GitHub step's output, or return the log line that sets it in Azure Pipelines."""
    spelled = str(value).lower()
    if path := environ.get("GITHUB_OUTPUT"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"{name}={spelled}\n")
    if environ.get("TF_BUILD"):
        return f"##vso[task.setvariable variable={name};isOutput=true]{spelled}"
    return None


def _file(diagnostic: Diagnostic, checkout: str | None) -> str:
    """Return a finding's path from the checkout's top, wherever the job stands."""
    if diagnostic.path is None:
        return ""
    path = diagnostic.path.resolve()
    if checkout and path.is_relative_to(top := Path(checkout).resolve()):
        return path.relative_to(top).as_posix()
    return display(path)


def _escape(text: str, percent: str, separators: str = "") -> str:
    table = {ord(character): f"%{ord(character):02X}" for character in "\n" + separators}
    return inert(text).translate(table | {ord("%"): percent})
