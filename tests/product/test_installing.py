"""The wheel, and an install from git, work from a folder outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support.repository import CHECKOUT, Repository


def pip(*arguments):
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run(
        [sys.executable, "-m", "pip", *map(str, arguments), *offline],
        check=True,
        capture_output=True,
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_scaffolds_and_publishes(tmp_path, source):
    clone = Repository(tmp_path / "clone")
    clone.copy(
        "registry", "schemas", "evaluators", "pyproject.toml", "README.md", "LICENSE", ".gitignore"
    )
    if source == "wheel":
        pip("wheel", clone.root, "--wheel-dir", tmp_path)
        (package,) = tmp_path.glob("*.whl")
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            clone.git(*command)
        package = f"git+{clone.root.as_uri()}"
    pip("install", package, "--target", tmp_path / "site", "--no-compile")
    shutil.rmtree(clone.root, ignore_errors=True)
    (tmp_path / "elsewhere").mkdir()
    script = """if True:
        import evalreg.cli.main as cli
        print(cli.__file__)
        for command in (
            "init", "new copy --like source_recency", "publish --env local",
            "run suites/example.toml --env local --html report.html",
        ):
            assert cli.main(command.split()) == 0
    """
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path / "elsewhere",
        env=variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert (tmp_path / "site/evalreg/py.typed").exists()


def test_constraints_pin_exact_versions_and_name_no_host():
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    assert all("==" in line and "://" not in line for line in lines if not line.startswith("#"))
