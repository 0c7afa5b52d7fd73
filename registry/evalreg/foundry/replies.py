"""What came back from a request, and what to tell the user where it was a failure."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from evalreg.calls.header_times import http_date, retry_after
from evalreg.foundation.endpoints import PROJECT_FORM
from evalreg.foundation.errors import ServiceError
from evalreg.foundation.text import shorten
from evalreg.foundry.wire import decode

_RETRY = "try again in a few minutes; `evalreg doctor` checks the set-up"
_ROLE = (
    "ask for the Foundry User role (formerly Azure AI User) on the project, and on the account to"
    " call a model; a new grant can take 10 minutes. `evalreg doctor` shows who is logged in"
)
_STORAGE = (
    "give the project's identity the Storage Blob Data Contributor role on its storage account,"
    " and check that the account's firewall admits this machine"
)
HINTS_BY_CODE = {
    "MissingRequiredDataMapping": "map the input that it names under `mapping` in the suite",
    "PreviewFeatureRequired": "check that no gateway removes the `Foundry-Features` header",
    "invalid_grader": "run `evalreg validate` to find what the sandbox refuses",
    "AuthorizationFailure": _STORAGE,
    "AuthorizationPermissionMismatch": _STORAGE,
    "EmulatorTokenRequired": "set EVALREG_TOKEN to the token that `evalreg serve` prints",
}
_HINTS_BY_STATUS = {
    401: "run `az login --tenant TENANT` with the project's tenant; API keys are not accepted",
    403: _ROLE,
    404: f"check the name, and that the endpoint has the form {PROJECT_FORM}",
    407: "put the proxy's user and password in HTTPS_PROXY",
    413: "send fewer or smaller rows at once",
    429: "wait, or start fewer jobs at once: the limits are per project, subscription and tenant",
}
_UNTRUSTED = re.compile("CERTIFICATE_VERIFY_FAILED|NO_CERTIFICATE|SSLCertVerificationError")
#: The few words that matter among the HTTP libraries' nested messages.
_ROOT_CAUSE = re.compile(r"(?<=\d\] )[\w ]+|timed out|Remote end closed[\w ]+")
_SECRET = re.compile(r"(?<=[?&]sig=)[^\s&'\"]+|(?<=://)[^/\s@]+(?=@)|\beyJ[\w-]+\.[\w.-]+")


@dataclass(frozen=True)
class HttpReply:
    """An HTTP reply, whichever client got it. With no `status` none came, and `fault` says why."""

    status: int | None
    headers: Mapping[str, str] = field(default_factory=dict)
    content: bytes = b""
    fault: str = ""

    @property
    def is_success(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def is_inconclusive(self) -> bool:
        """Whether a write may have been done, and a read may work on another try."""
        if self.status is None:
            return not _UNTRUSTED.search(self.fault)
        return self.status == 408 or self.status >= 500

    @property
    def date(self) -> datetime | None:
        return http_date(self.headers.get("date", ""))

    @property
    def retry_after(self) -> float | None:
        """The seconds that the service asks us to wait."""
        return retry_after(self.headers)

    def failure(self, action: str, *, write: bool) -> ServiceError:
        """Return the error for this reply to an attempt to do `action`."""
        code = None
        if self.status is None:
            cause, hint = _unreached(self.fault)
        else:
            faults = list(_faults(self._error()))
            codes = [str(fault["code"]) for fault in faults if fault.get("code")]
            code = next((c for c in codes if c in HINTS_BY_CODE), codes[-1] if codes else None)
            said = dict.fromkeys(str(fault["message"]) for fault in faults if fault.get("message"))
            cause = f"the service answered {self.status}" + (f" {code}" if code else "")
            cause += f": {shorten(without_secrets(' '.join(said)), 600)}" if said else ""
            hint = HINTS_BY_CODE.get(code or "") or _status_hint(self.status)
        return ServiceError(
            f"could not {action}: {cause}",
            hint,
            status=self.status,
            code=code,
            outcome_unknown=write and self.is_inconclusive,
        )

    def _error(self) -> Any:
        try:
            body = decode(self.content)
        except ValueError:
            # Storage answers in XML, and a gateway in HTML.
            return {"code": self.headers.get("x-ms-error-code")}
        return body.get("error") or body if isinstance(body, dict) else body


def unexpected(action: str, found: str, *, write: bool = False) -> ServiceError:
    """Return the error for a successful reply that is not what the service's contract promises."""
    hint = f"check that the endpoint has the form {PROJECT_FORM}, and that no proxy answers for it"
    return ServiceError(f"could not {action}: the reply {found}", hint, outcome_unknown=write)


def _faults(error: Any) -> Iterator[dict[str, Any]]:
    """Yield an error and those inside it, from the most general to the most specific."""
    if isinstance(error, str):
        yield {"message": error}
    elif isinstance(error, list):
        for each in error:
            yield from _faults(each)
    elif isinstance(error, dict):
        yield error
        for key in ("innerError", "innererror", "inner_error", "details"):
            yield from _faults(error.get(key))


def _status_hint(status: int) -> str:
    if 300 <= status < 400:
        return "use the project's own endpoint: a redirect is never followed, to protect the token"
    is_ours = status < 500 and status != 408
    return _HINTS_BY_STATUS.get(status, "fix what the message names" if is_ours else _RETRY)


def _unreached(fault: str) -> tuple[str, str]:
    if _UNTRUSTED.search(fault):
        hint = "set REQUESTS_CA_BUNDLE to a PEM file with your network's certificate authority"
        return "the server's certificate is not trusted", hint
    if re.search("proxy", fault, re.IGNORECASE):
        return "the proxy did not connect", "check HTTPS_PROXY, with its password, and NO_PROXY"
    hint = "check the endpoint and the network (VPN, private endpoint, HTTPS_PROXY), then try again"
    cause = found[0] if (found := _ROOT_CAUSE.search(fault)) else without_secrets(fault)
    return f"no reply came ({shorten(cause, 300)})", hint


def without_secrets(text: str) -> str:
    return _SECRET.sub("…", text)
