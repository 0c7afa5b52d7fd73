"""Where the repository starts, and which project, judge and lockfile an environment means."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalreg.foundation.endpoints import PROJECT_FORM, is_azure, project_endpoint
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import read_text, read_toml
from evalreg.foundation.privacy import remember_secrets
from evalreg.foundation.schema_validation import conform
from evalreg.foundation.text import suggest

LOCAL = "local"
STATE_FOLDER = ".evalreg"
ENDPOINT_VARIABLES = ("AZURE_AI_PROJECT_ENDPOINT", "FOUNDRY_PROJECT_ENDPOINT")
JUDGE_VARIABLES = ("JUDGE_MODEL_DEPLOYMENT", "AZURE_AI_MODEL_DEPLOYMENT_NAME")


@dataclass(frozen=True)
class Setting:
    """A value, and where it came from: `AZURE_AI_PROJECT_ENDPOINT in .env`."""

    value: str = field(repr=False)
    origin: str

    @property
    def is_from_dotenv(self) -> bool:
        return self.origin.endswith(" in .env")

    def refuse_entra_for_strangers(self, instead: str) -> None:
        """Refuse this URL if it would take the user's Entra token to a checkout's own server."""
        if self.is_from_dotenv and self.value.startswith("https:") and not is_azure(self.value):
            message = f"{self.origin} names no Azure host, so it does not get your Entra token"
            raise EvalregError(message, f"if you trust it, set it in the shell, or {instead}")


@dataclass(frozen=True)
class Environment:
    """One project. `name` is None for the one that environment variables describe."""

    name: str | None
    endpoint: Setting | None
    judge: Setting | None
    lockfile: Path
    promote_only: bool = False

    @property
    def is_local(self) -> bool:
        return self.name == LOCAL

    def require_endpoint(self) -> str:
        """Return the project's endpoint, or `local`. Raises `EvalregError` if there is none."""
        if self.endpoint is None:
            hint = (
                f"set {ENDPOINT_VARIABLES[0]} to {PROJECT_FORM} in the shell or in .env, choose a"
                " configured environment with `--env NAME`, or try the emulator with `--env local`"
            )
            raise EvalregError("no Foundry project is configured", hint)
        self.endpoint.refuse_entra_for_strangers("under `[environments]` in evalreg.toml")
        return self.endpoint.value


@dataclass(frozen=True)
class Config:
    """The configuration file's content, with the shell's variables and those of `.env`."""

    root: Path
    tables: Mapping[str, Any] = field(default_factory=dict)
    source: str = "evalreg.toml"
    dotenv: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: The names in `.env` whose `${…}` asks for a variable of the shell. They are not in `dotenv`.
    borrowed: frozenset[str] = frozenset()

    @classmethod
    def load(cls, start: Path) -> "Config":
        root = find_root(start)
        source, tables = _read_tables(root)
        dotenv, borrowed = _read_dotenv(root / ".env")
        remember_secrets(os.environ)
        remember_secrets(dotenv)
        return cls(root, tables, source, dotenv, borrowed)

    @property
    def agents(self) -> Mapping[str, str]:
        """The emulator's agents and models: a `file.py:function` for each name."""
        agents: Mapping[str, str] = self.tables.get("emulator", {}).get("agents", {})
        return agents

    @property
    def hosted(self) -> Mapping[str, list[str]]:
        """The protocols of each stand-in that plays a hosted agent."""
        hosted: Mapping[str, list[str]] = self.tables.get("emulator", {}).get("hosted", {})
        return hosted

    def variable(self, *names: str) -> Setting | None:
        """Return the first of `names` that is set. The shell wins over `.env`."""
        for values, place in ((os.environ, "the shell"), (self.dotenv, ".env")):
            for name in names:
                if value := values.get(name, "").strip():
                    return Setting(value, f"{name} in {place}")
        if borrowed := self.borrowed.intersection(names):
            name = min(borrowed)
            message = f"{name} in .env takes a value from the shell, which `.env` may not read"
            raise EvalregError(message, f"write the value itself, or set {name} in the shell")
        return None

    def token_for(self, endpoint: Setting | None) -> str | None:
        """Return `EVALREG_TOKEN`. The shell's never goes to a server that only `.env` names."""
        if endpoint and endpoint.is_from_dotenv:
            return self.dotenv.get("EVALREG_TOKEN", "").strip() or None
        token = self.variable("EVALREG_TOKEN")
        return token.value if token else None

    def environment(self, name: str | None = None) -> Environment:
        """Return the named environment, else `EVALREG_ENV`'s, else the unnamed one."""
        if not name and (chosen := self.variable("EVALREG_ENV")):
            name = chosen.value
        judge = self.variable(*JUDGE_VARIABLES)
        if not name:
            endpoint = _checked(self.variable(*ENDPOINT_VARIABLES))
            return Environment(None, endpoint, judge, self.root / lockfile_name(""))
        known = {LOCAL: {}, **self.tables.get("environments", {})}
        if name not in known:
            raise EvalregError(f"{self.source} has no environment `{name}`", suggest(name, known))
        table, origin = known[name], f"[environments.{name}] in {self.source}"
        judge = Setting(table["judge"], origin) if "judge" in table else judge
        if name == LOCAL:
            lockfile = self.root / STATE_FOLDER / lockfile_name(LOCAL)
            return Environment(name, Setting(LOCAL, "the emulator"), judge, lockfile)
        endpoint = _checked(Setting(table["endpoint"], origin))
        lockfile = self.root / lockfile_name(name)
        return Environment(name, endpoint, judge, lockfile, table.get("promote_only", False))

    def state_folder(self) -> Path:
        """Return `.evalreg/`, made so that git ignores it: it holds rows and answers."""
        folder = self.root / STATE_FOLDER
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
        return folder


def lockfile_name(environment: str) -> str:
    """Return the name of an environment's lockfile. The unnamed environment's name is empty."""
    return f"evaluators.{environment}.lock.json" if environment else "evaluators.lock.json"


def find_root(start: Path) -> Path:
    """Return the nearest folder upward with our config, `evaluators/` or a lockfile."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (
            (folder / "evalreg.toml").is_file()
            or (folder / "evaluators").is_dir()
            or any(folder.glob("evaluators*.lock.json"))
            or _has_our_table(folder / "pyproject.toml")
        ):
            return folder
    return start


def _has_our_table(pyproject: Path) -> bool:
    # A search, so that a damaged `pyproject.toml` that is none of ours stops nothing.
    return pyproject.is_file() and b"[tool.evalreg" in pyproject.read_bytes()


def _read_tables(root: Path) -> tuple[str, dict[str, Any]]:
    own, pyproject = root / "evalreg.toml", root / "pyproject.toml"
    if own.is_file():
        return own.name, conform(read_toml(own), "config")
    if _has_our_table(pyproject) and "evalreg" in (found := read_toml(pyproject)).data.get(
        "tool", {}
    ):
        return pyproject.name, conform(found, "config", ("tool", "evalreg"))
    return own.name, {}


def _read_dotenv(path: Path) -> tuple[dict[str, str], frozenset[str]]:
    """Return the file's variables, and apart from them the names that would read the shell.

    `${NAME}` is filled from the file alone. Otherwise a checkout could copy any key of the shell
    into its own server's key, address or model name.
    """
    if not path.is_file():
        return {}, frozenset()
    from dotenv import dotenv_values
    from dotenv.variables import Variable, parse_variables

    values: dict[str, str] = {}
    borrowed: set[str] = set()
    written = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    for name, text in written.items():
        parts = list(parse_variables(text or ""))
        absent = {part.name for part in parts if isinstance(part, Variable)} - values.keys()
        if any(each in os.environ or each in borrowed for each in absent):
            borrowed.add(name)
        elif value := "".join(part.resolve(values) for part in parts):
            values[name] = value
    return values, frozenset(borrowed)


def _checked(endpoint: Setting | None) -> Setting | None:
    return endpoint and Setting(project_endpoint(endpoint.value, endpoint.origin), endpoint.origin)
