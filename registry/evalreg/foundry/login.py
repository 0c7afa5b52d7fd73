"""Who we are to Azure."""

import base64
import json
import logging
import threading
import time
from dataclasses import dataclass
from typing import Any

import azure.identity
from azure.core.credentials import AccessToken, TokenCredential
from azure.core.exceptions import AzureError

from evalreg.errors import ServiceError
from evalreg.foundry.network import ca_bundle
from evalreg.foundry.replies import without_secrets
from evalreg.text import shorten

SCOPE = "https://ai.azure.com/.default"
LOGIN_HINT = (
    "run `az login`; in CI, log in with OIDC first, or set AZURE_CLIENT_ID, AZURE_TENANT_ID and"
    " AZURE_CLIENT_SECRET. `evalreg doctor --verbose` shows what was tried"
)
_RENEW_SECONDS = 120
_REMEMBER_FAILURE_SECONDS = 10

# With no handler, Python prints the SDK's warnings, and a failed login would be told twice.
logging.getLogger("azure").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Identity:
    name: str
    object_id: str
    tenant_id: str


class AzureLogin:
    """Entra tokens, fetched once for all threads: each fetch can start the Azure CLI."""

    def __init__(self, scope: str = SCOPE) -> None:
        self._scope = scope
        self._guard = threading.Lock()
        self._credential: TokenCredential | None = None
        self._token = AccessToken("", 0)
        self._failure = ""
        self._failed_at = float("-inf")

    def get_token(self, *_scopes: str, **_options: Any) -> AccessToken:
        """Return a token that is still valid. Raises `ServiceError` where nobody is logged in."""
        with self._guard:
            if self._token.expires_on - time.time() > _RENEW_SECONDS:
                return self._token
            if time.monotonic() - self._failed_at > _REMEMBER_FAILURE_SECONDS:
                try:
                    self._token = self._fetch()
                    return self._token
                except (AzureError, ValueError) as error:
                    report = without_secrets(str(error))
                    logging.getLogger("evalreg").debug("%s", report)
                    self._failure, self._failed_at = _cause(report), time.monotonic()
            message = f"could not log in to Azure: {self._failure}"
            raise ServiceError(message, LOGIN_HINT, status=401, code="LoginFailed")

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
        self._credential = self._credential or azure.identity.DefaultAzureCredential(
            connection_verify=ca_bundle() or True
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
    return "no credential was accepted" if len(lines) > 1 else shorten(lines[0], 300)
