"""Logging in to Azure, and the fixed token that stands in for that on loopback."""

import base64
import json
import logging
import threading
import time
from dataclasses import dataclass
from typing import Any

from azure.core.credentials import AccessToken, TokenCredential
from azure.core.exceptions import AzureError

from evalreg.foundation.errors import ServiceError
from evalreg.foundation.text import shorten
from evalreg.foundry.network import ca_bundle
from evalreg.foundry.replies import without_secrets

LOGIN_HINT = (
    "run `az login`; in CI, log in with OIDC first, or set AZURE_CLIENT_ID, AZURE_TENANT_ID and"
    " AZURE_CLIENT_SECRET. `evalreg doctor --verbose` shows what was tried"
)
_ASSERTION_EXPIRED = "AADSTS700024"
_EXPIRED_HINT = (
    "the Azure CLI cannot renew an OIDC login, whose token lasts about an hour: log in again in a"
    " new step, and finish a started run with `evalreg run --attach RUN`"
)
#: The SDK's words for an Azure CLI that ran out of time.
_CLI_SILENT = "Failed to invoke the Azure CLI"
_CLI_ATTEMPTS = 2
#: The SDK's 10 seconds are too few for the Azure CLI on a busy runner.
_CLI_SECONDS = 60
_RENEW_SECONDS = 120
#: A token with less left than this could expire on its way.
_LAST_SECONDS = 5
_REMEMBER_FAILURE_SECONDS = 10

# With no handler, Python prints the SDK's warnings, and a failed login would be told twice.
logging.getLogger("azure").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Identity:
    """The user or application that a token names."""

    name: str
    object_id: str
    tenant_id: str


class AzureLogin:
    """Entra tokens for one scope, fetched once for all threads: a fetch can start the Azure CLI."""

    def __init__(self, scope: str) -> None:
        self._scope = scope
        self._guard = threading.Lock()
        self._credential: TokenCredential | None = None
        self._token = AccessToken("", 0)
        self._failure = ""
        self._failed_at = float("-inf")

    def get_token(self, *_scopes: str, **_options: Any) -> AccessToken:
        """Return a token that is still valid. Raises `ServiceError` if nobody is logged in."""
        with self._guard:
            failed_lately = time.monotonic() - self._failed_at <= _REMEMBER_FAILURE_SECONDS
            if self._seconds_left() <= _RENEW_SECONDS and not failed_lately and self._renew():
                return self._token
            # A renewal that fails takes nothing from the token that we have.
            if self._seconds_left() > _LAST_SECONDS:
                return self._token
            message = f"could not log in to Azure: {self._failure}"
            hint = _EXPIRED_HINT if _ASSERTION_EXPIRED in self._failure else LOGIN_HINT
            raise ServiceError(message, hint, status=401, code="LoginFailed")

    def _seconds_left(self) -> float:
        return self._token.expires_on - time.time()

    def _renew(self) -> bool:
        """Fetch a token, or else note why not. An Azure CLI that did not answer is asked again."""
        for _ in range(_CLI_ATTEMPTS):
            try:
                self._token = self._fetch()
                return True
            except (AzureError, ValueError) as error:
                report = without_secrets(str(error))
            logging.getLogger("evalreg").debug("%s", report)
            if _CLI_SILENT not in report:
                break
        self._failure, self._failed_at = _cause(report), time.monotonic()
        return False

    def identity(self) -> Identity:
        """Return whom the token names. This is for display: the token is not verified."""
        payload = self.get_token().token.partition(".")[2].partition(".")[0]
        try:
            claims = dict(json.loads(base64.urlsafe_b64decode(payload + "==")))
        except (ValueError, TypeError):
            claims = {}
        names = ("upn", "preferred_username", "unique_name", "app_displayname", "appid")
        name = next(filter(None, map(claims.get, names)), "unknown")
        return Identity(name, claims.get("oid", "unknown"), claims.get("tid", "unknown"))

    def _fetch(self) -> AccessToken:
        import azure.identity

        self._credential = self._credential or azure.identity.DefaultAzureCredential(
            connection_verify=ca_bundle() or True, process_timeout=_CLI_SECONDS
        )
        return self._credential.get_token(self._scope)


class FixedToken:
    """The bearer token of a server on loopback, which must never be given an Azure one."""

    def __init__(self, token: str | None) -> None:
        if token and not (token.isascii() and token.isprintable()):
            message = "EVALREG_TOKEN holds a character that a header cannot carry"
            raise ServiceError(message, "copy the token that `evalreg serve` prints")
        self._token = AccessToken(token or "", 2**62)

    def get_token(self, *_scopes: str, **_options: Any) -> AccessToken:
        return self._token

    def identity(self) -> None:
        return None


def _cause(report: str) -> str:
    """Return the line that matters of the SDK's report on every credential that it tried."""
    lines = report.splitlines() or ["no reason was given"]
    if refused := [line for line in lines if "AADSTS" in line]:
        return shorten(refused[0], 300)
    if _CLI_SILENT in report:
        return "the Azure CLI did not answer"
    return "no credential was accepted" if len(lines) > 1 else shorten(lines[0], 300)
