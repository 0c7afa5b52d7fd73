"""What `doctor` looks at. No finding holds a token, a key or a password."""

import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Literal
from urllib.parse import urlsplit

from evalreg.calls.model_servers import judge_choice
from evalreg.catalog.verify import PinState, verify
from evalreg.context import Context
from evalreg.foundation.config import JUDGE_VARIABLES
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError, InputError, ServiceError
from evalreg.foundation.text import count, quoted
from evalreg.foundation.version import __version__
from evalreg.foundry import network
from evalreg.foundry.login import Identity

Status = Literal["ok", "note", "failed", "skipped"]


@dataclass(frozen=True)
class SetupCheck:
    """One check's outcome. A `note` stops only some jobs; `skipped` follows a failed check."""

    check: str
    status: Status
    detail: str
    hint: str | None = None


@dataclass(frozen=True)
class DoctorReport:
    """The outcome of each check of the set-up."""

    findings: tuple[SetupCheck, ...]

    @property
    def ok(self) -> bool:
        return all(finding.status != "failed" for finding in self.findings)

    def to_dict(self) -> Json:
        return {"ok": self.ok, "checks": [asdict(finding) for finding in self.findings]}


class _Note(EvalregError):
    """Not a fault, but worth a next step."""


def check_up(context: Context) -> DoctorReport:
    checks = _Checks(context)
    # Each check, and the one that must have passed for it to say anything new.
    plan: list[tuple[str, Callable[[], str], str | None]] = [
        ("versions", checks.versions, None),
        ("endpoint", checks.endpoint, None),
        ("network", checks.network, "endpoint"),
        ("identity", checks.identity, "network"),
        ("catalog", checks.catalog, "identity"),
        ("evals", checks.evals, "catalog"),
        ("judge", checks.judge, None),
        ("deployment", checks.deployment, "catalog"),
        ("judge server", checks.judge_server, None),
        ("lockfile", checks.lockfile, None),
        ("pins", checks.pins, "catalog"),
    ]
    findings: dict[str, SetupCheck] = {}
    for name, check, needs in plan:
        if needs and findings[needs].status != "ok":
            findings[name] = SetupCheck(name, "skipped", f"needs `{needs}`")
        else:
            findings[name] = checks.run(name, check)
    return DoctorReport(tuple(findings.values()))


class _Checks:
    """Each check returns what it found, or raises what is wrong."""

    def __init__(self, context: Context) -> None:
        self._context, self._environment = context, context.environment
        self._who: Identity | None = None

    def run(self, name: str, check: Callable[[], str]) -> SetupCheck:
        try:
            return SetupCheck(name, "ok", check())
        except _Note as note:
            return SetupCheck(name, "note", note.message, note.hint)
        except InputError as error:
            first = error.diagnostics[0]
            return SetupCheck(name, "failed", str(first).partition("\nhint: ")[0], first.hint)
        except EvalregError as error:
            is_denied = isinstance(error, ServiceError) and error.status == 403
            return SetupCheck(
                name, "failed", error.message, self._role() if is_denied else error.hint
            )

    def versions(self) -> str:
        packages = ", ".join(f"{name} {version(name)}" for name in ("azure-ai-projects", "openai"))
        return f"evalreg {__version__}, {packages}, Python {platform.python_version()}"

    def endpoint(self) -> str:
        url, chosen = self._context.require_endpoint(), self._environment.endpoint
        return f"{url} ({chosen and chosen.origin})"

    def network(self) -> str:
        url = self._context.require_endpoint()
        if not url.startswith("https:"):
            return "loopback"
        proxy, bundle = network.proxy_for(url), network.ca_bundle()
        route = f"through the proxy {proxy.rpartition('@')[2]}" if proxy else "no proxy"
        return f"{route}, " + (f"certificates from {bundle}" if bundle else "default certificates")

    def identity(self) -> str:
        self._who = self._context.project().identity()
        if self._who:
            return f"{self._who.name} (object {self._who.object_id}, tenant {self._who.tenant_id})"
        if self._environment.is_local:
            return "the emulator's own token"
        token = self._context.config.variable("EVALREG_TOKEN")
        return f"the token from {token.origin}" if token else "no token"

    def catalog(self) -> str:
        listed = self._context.project().catalog.newest()
        return f"answers, with {count(len(listed), 'custom evaluator')}"

    def evals(self) -> str:
        next(self._context.project().evals.list_evals(), None)
        return "answers"

    def judge(self) -> str:
        if (judge := self._environment.judge) is None:
            hint = f"set {JUDGE_VARIABLES[0]}, or `judge` in the environment's table"
            raise _Note("none is set; code evaluators need none", hint)
        return f"{judge.value} ({judge.origin})"

    def deployment(self) -> str:
        judge, project = self._environment.judge, self._context.project()
        # A judge named `connection/deployment` lives in another resource.
        if judge is None or self._environment.is_local or "/" in judge.value:
            return "nothing to look up in the project"
        is_emulated = self._context.is_emulated
        server = judge_choice(self._context.config, self._environment)
        if is_emulated and server and not server.url.startswith(project.endpoint):
            return f"the emulator needs none: it asks {server.url}"
        if judge.value not in (names := project.deployments()):
            # An emulator lists only its stand-ins, and those judge nothing.
            if is_emulated:
                hint = "set OPENAI_BASE_URL or AZURE_OPENAI_ENDPOINT for `evalreg serve`"
                raise _Note("the emulator needs none, and asks its own judge server", hint)
            message = (
                f"the project has no deployment `{judge.value}`; it has {quoted(names, len(names))}"
            )
            raise EvalregError(message, f"deploy the model, or change {judge.origin}")
        return f"`{judge.value}` exists"

    def judge_server(self) -> str:
        if (choice := judge_choice(self._context.config, self._environment)) is None:
            hint = "set OPENAI_BASE_URL or AZURE_OPENAI_ENDPOINT"
            raise _Note("none is set, so judged evaluators cannot be scored locally", hint)
        return f"{choice.url} ({choice.origin}; sign-in: {choice.sign_in})"

    def lockfile(self) -> str:
        path = self._environment.lockfile
        if not path.exists():
            raise _Note(f"{display(path)} does not exist", "run `evalreg publish` or `evalreg pin`")
        return f"{display(path)} has {count(len(self._context.lock.pins), 'pin')}"

    def pins(self) -> str:
        try:
            pins = self._context.lock.pins.values()
        except InputError:
            raise _Note("the lockfile cannot be used") from None
        checks = verify(self._context.project().catalog, pins).checks
        if drifted := [check.pin.name for check in checks if not check.ok]:
            raise EvalregError(
                f"the project no longer holds {quoted(drifted)} as pinned", "run `evalreg verify`"
            )
        if outdated := [check.pin.name for check in checks if check.state is PinState.OUTDATED]:
            raise _Note(
                f"a newer version exists of {quoted(outdated)}", "run `evalreg list --outdated`"
            )
        return f"{len(checks)} of {len(checks)} hold"

    def _role(self) -> str:
        url = urlsplit(self._context.require_endpoint())
        account, project = url.netloc.partition(".")[0], url.path.rpartition("/")[2]
        scope = (
            "/subscriptions/SUBSCRIPTION/resourceGroups/GROUP/providers"
            f"/Microsoft.CognitiveServices/accounts/{account}/projects/{project}"
        )
        return (
            "the Foundry User role (formerly Azure AI User) is probably missing, or the account's"
            " firewall shuts this machine out. An owner grants the role, within 10 minutes, with"
            f' `az role assignment create --role "Foundry User" --assignee'
            f" {self._who.object_id if self._who else 'OBJECT_ID'} --scope {scope}`"
        )
