"""The pipelines that `evalreg init --ci` writes."""

import json
import os
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from evalreg.endpoints import is_loopback
from evalreg.errors import EvalregError
from evalreg.release.git import Git
from evalreg.scaffold.writing import files_in
from evalreg.text import suggest

_TEMPLATES = Path(__file__).with_name("ci_templates")
#: Where each system wants its pipelines, from the top of the git repository.
_HOMES = {"github": ".github", "azure-pipelines": ".azure-pipelines"}
_SCRIPTS = ".ci/evalreg"
# What can stand in YAML and in a shell script as it is.
_PLAIN_PATH = re.compile(r"[\w.][\w./ -]*")
_PLAIN_WORD = re.compile(r"\w[\w./-]*")
_PLAIN_URL = re.compile(r"[\w.:/@+%#=~-]+")


def ci_files(system: str, root: Path) -> dict[str, str]:
    """Return each file's text, by its path from `root`, which may lie below the git top."""
    if system not in _HOMES:
        raise EvalregError(f"there are no pipelines for `{system}`", suggest(system, _HOMES))
    git = Git(root)
    folder = (git.ask("rev-parse", "--show-prefix") or ".").rstrip("/")
    if not _PLAIN_PATH.fullmatch(folder):
        hint = "use letters, digits, spaces and `._-` in the names of its folders"
        raise EvalregError(f"a pipeline cannot work in `{folder}`", hint)
    values = {
        "__FOLDER__/": "" if folder == "." else f"{folder}/",
        "__FOLDER__": folder,
        "__BRANCH__": _default_branch(git),
        "__SUITE__": _gate_suite(root),
        "__SOURCE__": install_source(metadata.distribution("evalreg").read_text("direct_url.json")),
    }
    home = Path(os.path.relpath(root, root / folder), _HOMES[system])
    return _fill(system, home, values) | _fill("scripts", Path(_SCRIPTS), values)


def install_source(direct_url: str | None) -> str:
    """Return what pip can install this very evalreg from on another machine, or nothing.

    `direct_url` is pip's record of the install. No login in it may reach a committed file.
    """
    record = json.loads(direct_url or "{}")
    url = urlsplit(record.get("url", ""))
    if url.scheme not in ("https", "ssh") or url.query or is_loopback(url.geturl()):
        return ""
    user = "git@" if url.scheme == "ssh" and url.username == "git" else ""
    source = f"{url.scheme}://{user}{url.netloc.rpartition('@')[2]}{url.path}"
    if vcs := record.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    if subdirectory := record.get("subdirectory"):
        source += f"#subdirectory={subdirectory}"
    return source if _PLAIN_URL.fullmatch(source) else ""


def _default_branch(git: Git) -> str:
    if remote := git.ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        branch = remote.removeprefix("origin/")
        return branch if _PLAIN_WORD.fullmatch(branch) else "main"
    return "master" if git.ask("branch", "--show-current") == "master" else "main"


def _gate_suite(root: Path) -> str:
    """Among several suites none is guessed: the job fails until the team has named its gate."""
    suites = [path.name for path in root.glob("suites/*.toml")]
    is_plain = len(suites) == 1 and _PLAIN_WORD.fullmatch(suites[0])
    return f"suites/{suites[0] if is_plain else 'gate.toml'}"


def _fill(templates: str, home: Path, values: dict[str, str]) -> dict[str, str]:
    placeholder = re.compile("|".join(values))
    return {
        (home / file).as_posix(): placeholder.sub(lambda found: values[found[0]], text)
        for file, text in files_in(_TEMPLATES / templates).items()
    }
