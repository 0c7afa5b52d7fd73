"""The manual is true: its commands run, its links lead somewhere, and its reference is current."""

import os
import re
import shlex

import pytest

from evalreg.cli.main import SECTIONS, cli
from support.repository import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(
        rf"^ *```{language}\n(.*?)^ *```",
        page.read_text(encoding="utf-8"),
        re.MULTILINE | re.DOTALL,
    )


def test_the_command_reference_is_what_help_prints(repo):
    parts = ["# Commands\n\nThis page is the output of `evalreg COMMAND --help`.\n"]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}\n")
        parts += [
            f"### {name}\n\n```text\n{repo.run(name, '--help').stdout}```\n" for name in names
        ]
    page = CHECKOUT / "docs/commands.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text("\n".join(parts), encoding="utf-8")
    assert page.read_text(encoding="utf-8") == "\n".join(parts)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles
            ]


def test_one_page_lists_each_finding_once():
    page = (CHECKOUT / "docs/checks.md").read_text(encoding="utf-8")
    listed = re.findall(r"^(?:###|\|) ([EW]\d{3}) ", page, re.MULTILINE)
    source = "".join(
        file.read_text(encoding="utf-8") for file in (CHECKOUT / "registry").rglob("*.py")
    )
    assert sorted(listed) == sorted(set(re.findall(r'"([EW]\d{3})"', source)))


def commands(page, language="console"):
    lines = "".join(blocks(page, language)).splitlines()
    prompt = "$ " if language == "console" else ""
    return [
        shlex.split(command.removeprefix(prompt), comments=True)[1:]
        for line in lines
        if line.startswith(f"{prompt}evalreg ")
        for command in line.partition(" >> ")[0].split(" | ")
        if command.removeprefix(prompt).startswith("evalreg ")
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.name
)
def test_the_commands_run_in_order(repo, page):
    if commands(page)[0][0] != "init":
        repo.copy("evaluators", "suites", "evalreg.toml")
    for command in commands(page):
        repo.run(*command, status=0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_need_azure_at_least_parse(page):
    for name, *arguments in commands(page, "sh"):
        assert cli.get_command(None, name).make_context(name, arguments).params


def test_the_readmes_transcript_is_what_the_command_prints(repo):
    def steady(text):
        return re.sub(r"(eval|evalrun)_\w+|\d{8}-\d{6}-fact-checker-\w+", "…", text)

    repo.copy("evaluators", "suites", "evalreg.toml")
    (transcript,) = blocks(CHECKOUT / "README.md", "console")
    ran = repo.run(*commands(CHECKOUT / "README.md")[0])
    assert steady(transcript.partition("\n")[2]) == steady(ran.stderr + ran.stdout)


def test_the_readmes_first_screen_grades_publishes_and_gates(repo):
    page = CHECKOUT / "README.md"
    (repo.root / "evaluators").rmdir()
    repo.write("exact.py", blocks(page, "python")[0])
    repo.write("release.toml", blocks(page, "toml")[0])
    repo.write("answers.csv", "response,expected\nIt is 42.,42\nOSLO,Oslo\nBergen,Oslo\n")
    steps = commands(page, "sh")[:3]
    assert [repo.run(*step, status=None).status for step in steps] == [1, 0, 0]
    repo.write("answers.csv", "response,expected\nBergen,Oslo\n")
    repo.run(*steps[2], status=1)


def test_the_readmes_steps_for_a_new_repository_run(repo):
    steps = commands(CHECKOUT / "README.md", "sh")
    assert [repo.run(*step).status for step in steps[steps.index(["init"]) :]] == [0] * 5


def test_the_python_examples_run(repo, capsys):
    repo.copy("evaluators", "suites", "evalreg.toml")
    repo.run(*commands(CHECKOUT / "README.md")[0])
    for example in blocks(CHECKOUT / "docs/python-api.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out.startswith("0.7 ")
