"""The Python API is as typed as it says, and takes what a caller would expect it to."""

import inspect
import re
import subprocess
import sys
import tomllib
import typing
from importlib.metadata import packages_distributions

import pytest

import evalreg
from evalreg import InputError, ServiceError, Suite, Workspace
from support.repository import CHECKOUT, nested
from support.suites import answers, write_suite

METHODS = [name for name in vars(Workspace) if not name.startswith("_")]


def classes_in(hint):
    yield from [hint] if inspect.isclass(hint) and not typing.get_args(hint) else ()
    for each in typing.get_args(hint):
        yield from classes_in(each)


@pytest.mark.parametrize("name", METHODS)
def test_each_type_of_ours_in_a_signature_is_exported(name):
    member = getattr(Workspace, name)
    hints = typing.get_type_hints(getattr(member, "fget", member))
    ours = [
        c for hint in hints.values() for c in classes_in(hint) if c.__module__.startswith("evalreg")
    ]
    assert "return" in hints
    # A protocol only describes what a caller passes, such as a data frame.
    ours = [each for each in ours if typing.Protocol not in each.__bases__]
    assert [getattr(evalreg, each.__name__) for each in ours] == ours


def test_the_faults_of_a_served_emulator_are_met_in_the_local_environment(repo):
    with Workspace.open(env="local") as workspace:
        assert workspace.catalog() == ()
        workspace.serve().faults.fail("GET", "/evaluators", 403)
        with pytest.raises(ServiceError):
            workspace.catalog()


def test_each_public_method_and_error_is_in_the_manual():
    page = (CHECKOUT / "docs/python-api.md").read_text(encoding="utf-8")
    errors = [name for name in evalreg.__all__ if name.endswith("Error")]
    assert {"DeadlineError", "DriftError", "UnfinishedError"} <= set(errors)
    assert not [name for name in (*METHODS, *errors) if not re.search(rf"[`.]{name}\b", page)]


def test_mypy_knows_every_export_and_refuses_a_misspelt_one(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(f"from evalreg import Worksapce, {', '.join(evalreg.__all__)}")
    command = [sys.executable, "-m", "mypy", program]
    checked = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    (finding,) = [line for line in checked.stdout.splitlines() if ": error:" in line]
    assert 'has no attribute "Worksapce"' in finding


def test_each_package_that_we_import_is_declared():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = (each for name, each in project["optional-dependencies"].items() if name != "dev")
    declared = {
        re.match(r"[\w.-]+", each)[0].lower()
        for group in (project["dependencies"], *extras)
        for each in group
    }
    source = "\n".join(
        file.read_text(encoding="utf-8") for file in (CHECKOUT / "registry").rglob("*.py")
    )
    imported = set(
        re.findall(
            r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)", source, re.MULTILINE
        )
    )
    outside = {a or b for a, b in imported} - sys.stdlib_module_names - {"evalreg"}
    homes = packages_distributions()
    assert "orjson" in outside
    assert not [
        n
        for n in outside
        if declared.isdisjoint(d.lower().replace("_", "-") for d in homes.get(n, [n]))
    ]


def test_a_name_for_a_list_and_a_suite_for_a_path(repo):
    write_suite(repo, answers(1))
    with Workspace.open(env="local") as workspace:
        assert workspace.validate("number").names == ("number",)
        assert workspace.publish("number").ok
        suite = Suite.load("suite.toml")
        assert workspace.score(suite, only="number").passed
        assert workspace.run(suite).passed
        assert workspace.payload(suite) == suite.payloads(workspace.lock)


def test_both_ways_to_a_payload_refuse_code_that_would_see_no_answer(repo):
    code = "def grade(sample, item):\n    return float(sample.get('output_text', 0))\n"
    repo.evaluator("number", code, nested(), "verbatim = true")
    write_suite(repo, answers(1))
    with Workspace.open(env="local") as workspace:
        workspace.publish()
        with pytest.raises(InputError, match="E546"):
            workspace.payload("suite.toml")
        with pytest.raises(InputError, match="E546"):
            Suite.load("suite.toml").payloads(workspace.lock)


def test_a_function_or_an_option_replaces_the_suites_target(repo):
    repo.write("apps/other.py", "def respond(messages):\n    return messages[-1]['content'][-4:]\n")
    body = '[target]\nagent = "bot"\ninput = "Say {{item.query}}"\n[criteria.number]'
    write_suite(repo, [{"query": "0.75"}], body)
    with Workspace.open() as workspace:
        summary = workspace.score(
            "suite.toml", target=lambda messages: str(messages[-1]["content"] == "Say 0.75" and 1)
        )
    assert summary.criteria["number"].mean == 1
    named = repo.run("score", "suite.toml", "--callable", "apps/other.py:respond", "--json").json
    assert named["criteria"]["number"]["mean"] == 0.75
    assert (
        "exactly one target"
        in repo.run("score", "suite.toml", "--agent", "a", "--model", "m", status=2).stderr
    )
