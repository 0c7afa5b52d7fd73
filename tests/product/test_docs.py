"""The manual is true: its commands run, its links lead somewhere, and its reference is current."""

import os
import re
import shlex

import pytest

from evalreg.cli.main import SECTIONS, cli
from support.manual import KEY_TABLE, PAGES, blocks, keys_of, with_key_tables
from support.repository import CHECKOUT

README = CHECKOUT / "README.md"
QUICKSTART = ("run", "suites/fact_checker.toml", "--env", "local", "--publish")
#: The options that the command reference explains once, and leaves out of each command's help.
COMMON_OPTIONS = re.compile(
    r"^  (--env NAME +An env|--json|--show-rows|-h, --help|-v, --verbose +Log).*\n( {6,}.*\n)*",
    re.M,
)
COMMANDS_OPENING = """# Commands

This page is generated from `evalreg COMMAND --help`. It leaves out these options, which mean the same
wherever a command has them:

| Option | Meaning |
|---|---|
| `--env NAME` | An environment from `evalreg.toml`, or `local` for the emulator. Default: `EVALREG_ENV` |
| `--json` | Print the result as JSON |
| `--show-rows` | In CI, quote rows, answers and reasons in the log and the text reports |
| `-v`, `--verbose` | Log each request, without headers or bodies |
"""


def assert_current(page, text):
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == text, "run this test with UPDATE_DOCS=1"


def test_the_command_reference_is_what_help_prints(repo):
    parts = [COMMANDS_OPENING]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}\n")
        for name in names:
            text = COMMON_OPTIONS.sub("", repo.run(name, "--help").stdout)
            text = re.sub(r"\n(Options|Tuning options):\n(?! )", "", text)
            parts.append(f"### {name}\n\n```text\n{text}```\n")
    assert_current(CHECKOUT / "docs/commands.md", "\n".join(parts))


def test_the_tables_of_keys_are_what_the_schemas_say():
    listed = {"config": [], "evaluator": [], "suite": []}
    for page in CHECKOUT.glob("docs/*.md"):
        text = page.read_text(encoding="utf-8")
        assert_current(page, with_key_tables(text))
        for table in KEY_TABLE.finditer(text):
            listed[table["schema"]] += table["keys"].split()
    for schema, keys in listed.items():
        assert sorted(keys) == sorted(keys_of(schema))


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
    page = (CHECKOUT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| ([EW]\d{3}) ", page, re.MULTILINE)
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
    "page",
    [page for page in PAGES if page != README and commands(page)],
    ids=lambda page: page.name,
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


def test_the_readme_grades_publishes_and_gates_the_readers_answers(repo):
    (repo.root / "evaluators").rmdir()
    for name, language in {
        "answers.csv": "csv",
        "exact.py": "python",
        "release.toml": "toml",
    }.items():
        repo.write(name, *blocks(README, language))
    (transcript,) = blocks(README, "console")
    shown = transcript.partition("\n")[2].removesuffix("…\n")
    assert repo.run(*commands(README)[0], status=1).stdout.startswith(shown)
    new, run = commands(README, "sh")
    repo.run(*new, status=0)
    repo.run(*run, status=0)
    repo.write("answers.csv", "response,expected\nBergen,Oslo\n")
    repo.run(*run, status=1)


def test_the_python_examples_run(repo, capsys):
    repo.copy("evaluators", "suites", "evalreg.toml")
    repo.run(*QUICKSTART)
    for example in blocks(CHECKOUT / "docs/python-api.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out.startswith("0.7\n")
