"""Evaluator folders written from a dict of files, and their code run both ways."""

import importlib
import sys
from unittest.mock import patch

from evalreg.source.loading import load
from support.repository import GRADE, nested

NAME = "subject"


def write(repo, files, name=NAME):
    """Write one evaluator. `_lib/…` is shared, and None leaves a usual file out."""
    if isinstance(files, str):
        files = {"grade.py": files}
    usual = {"grade.py": GRADE, "schema.json": nested(response="string", query="string")}
    for file, content in (usual | files).items():
        if content is not None:
            folder = "evaluators" if file.startswith("_lib/") else f"evaluators/{name}"
            repo.write(f"{folder}/{file}", content.encode() if type(content) is str else content)


def findings(repo, files):
    """Return `file:line code` for each finding of `evalreg validate`, and all their words."""
    write(repo, files)
    ran = repo.run("validate", "--json", status=None)
    found = ran.json["diagnostics"]
    assert ran.status == any(each["severity"] == "error" for each in found)
    assert all(each["message"] and each["hint"] for each in found)
    places = [
        f"{each['file'].removeprefix('evaluators/').removeprefix(f'{NAME}/')}:{each['line']}"
        f" {each['code']}"
        for each in found
    ]
    return places, ran.stderr


def definition(repo, files=None, name=NAME):
    if files is not None:
        write(repo, files, name)
    return load(repo.root, [name]).valid()[name].definition


def bundle(repo, files=None):
    return definition(repo, files).body["code_text"]


def call(code_text, item, sample=None):
    """Call uploaded code as a script, the least friendly way that the service might."""
    namespace = {"__name__": "__main__"}
    exec(compile(code_text, "<bundle>", "exec", dont_inherit=True), namespace)
    return namespace["grade"](sample or {}, item)


def call_sources(repo, item):
    """Call the folder's own `grade`, with Python's import system finding its helpers."""
    folders = [str(repo.root / "evaluators" / NAME), str(repo.root / "evaluators")]
    with (
        patch.object(sys, "path", [*folders, *sys.path]),
        patch.object(sys, "dont_write_bytecode", True),
        patch.dict(sys.modules),
    ):
        importlib.invalidate_caches()
        sys.modules.pop("grade", None)
        return importlib.import_module("grade").grade({}, item)


def grader(*lines, top=""):
    """Return a `grade.py` whose function has these lines, starting on line 2 without `top`."""
    return top + "def grade(sample, item):\n" + "".join(f"    {line}\n" for line in lines)
