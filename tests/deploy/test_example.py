"""The guide's example goes the whole way on the emulator."""

import runpy
import shlex
import subprocess

from support.manual import blocks
from support.repository import CHECKOUT


def test_the_guides_steps_run_in_order(repo):
    repo.copy("evaluators", "suites", "evalreg.toml")
    shown = {}
    for line in blocks(CHECKOUT / "docs/deploying.md", "sh")[-1].splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "evalreg":
            ran = repo.run(*arguments, status=int("exits with 1" in line))
            shown.setdefault(arguments[0], []).append(ran.stdout)
        elif program == "python":
            runpy.run_path(arguments[0], run_name="__main__")
        else:
            subprocess.run(["sh", "-c", line], check=True)

    assert "support-live: 3 rows" in shown["monitor"][0]
    assert "disclaimer@1 -> disclaimer@2" in shown["verify"][0]
    assert [text.split()[0] for text in shown["deploy"]] == ["created", "updated"]
