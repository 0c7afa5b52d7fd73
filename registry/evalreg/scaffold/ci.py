"""The pipelines that `evalreg init --ci` writes, for a publisher or for a consumer."""

import os
import re
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import jinja2

from evalreg.catalog.git import Git
from evalreg.foundation.config import Config, lockfile_name
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import read_text
from evalreg.foundation.text import suggest
from evalreg.release.environment_roles import EnvironmentRoles
from evalreg.scaffold.install_source import install_source
from evalreg.scaffold.writing import files_in

_TEMPLATES = Path(__file__).with_name("ci_templates")
#: Where each system wants its pipelines, from the top of the git repository.
_HOMES = {"github": ".github/workflows", "azure-pipelines": ".azure-pipelines"}
_SCRIPTS = ".ci/evalreg"
#: Above the two waits of `gate.sh`, of 50 minutes each, with time to install and to ask a callable.
_GATE_MINUTES = 150
# What can stand in YAML and in a shell script as it is.
_PLAIN_PATH = re.compile(r"[\w.][\w./ -]*")
_PLAIN_WORD = re.compile(r"\w[\w./-]*")


@dataclass(frozen=True)
class Pipelines:
    """Each file's text by its path from the repository's root, and what is left to set up."""

    files: dict[str, str]
    next_steps: tuple[str, ...]


def pipelines(system: str, root: Path) -> Pipelines:
    """Return the pipelines for the repository at `root`, which may lie below the top of git's."""
    if system not in _HOMES:
        raise EvalregError(f"there are no pipelines for `{system}`", suggest(system, _HOMES))
    git, config = Git(root), Config.load(root)
    folder = (git.ask("rev-parse", "--show-prefix") or ".").rstrip("/")
    if not _PLAIN_PATH.fullmatch(folder):
        hint = "use letters, digits, spaces and `._-` in the names of its folders"
        raise EvalregError(f"a pipeline cannot work in `{folder}`", hint)
    projects, top = EnvironmentRoles.of(config), Path(os.path.relpath(root, root / folder))
    files = {
        (top / _HOMES[system] / name).as_posix(): text
        for name, text in _rendered(system, projects, folder, _default_branch(git)).items()
    }
    if system == "github":
        files[(top / ".github/zizmor.yml").as_posix()] = read_text(_TEMPLATES / "zizmor.yml")
    source = install_source(metadata.distribution("evalreg").read_text("direct_url.json"))
    is_needed = {"upgrade.sh": projects.is_consumer, "check-reviewers.sh": system == "github"}
    for name, text in files_in(_TEMPLATES / "scripts").items():
        if is_needed.get(name, True):
            files[f"{_SCRIPTS}/{name}"] = text.replace("__SOURCE__", source)
    return Pipelines(files, _next_steps(config, projects, source))


def _rendered(system: str, projects: EnvironmentRoles, folder: str, branch: str) -> dict[str, str]:
    # Both systems have their own use for braces.
    templates = jinja2.Environment(
        *("[%", "%]", "[=", "=]", "[#", "#]"),
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    values = asdict(projects) | {
        "folder": folder,
        "prefix": "" if folder == "." else f"{folder}/",
        "branch": branch,
        "gate_minutes": _GATE_MINUTES,
        "lockfile": lockfile_name,
    }
    role = "consumer" if projects.is_consumer else "publisher"
    homes = (system, f"{system}/{role}")
    return {
        path.stem: templates.get_template(f"{home}/{path.name}").render(values)
        for home in homes
        for path in sorted((_TEMPLATES / home).glob("*.yml.jinja"))
    }


def _default_branch(git: Git) -> str:
    remote = git.remote()
    if head := git.ask("symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD"):
        branch = head.removeprefix(f"{remote}/")
        return branch if _PLAIN_WORD.fullmatch(branch) else "main"
    return "master" if git.ask("branch", "--show-current") == "master" else "main"


def _next_steps(config: Config, projects: EnvironmentRoles, source: str) -> tuple[str, ...]:
    steps = []
    if not source:
        steps.append(f"set `default` in {_SCRIPTS}/install.sh to where CI can get evalreg")
    for name in projects.environments:
        if not name:
            steps.append(
                "set the CI variables AZURE_AI_PROJECT_ENDPOINT and JUDGE_MODEL_DEPLOYMENT"
            )
        elif name not in config.tables.get("environments", {}):
            steps.append(f"add [environments.{name}] to {config.source}")
    return (*steps, "give the pipelines their identities, as in evalreg's docs/ci.md")
