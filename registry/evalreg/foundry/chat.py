"""Posting to a model server: OpenAI-compatible, Azure OpenAI, or a project's own."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import openai

from evalreg.definition import Json
from evalreg.endpoints import is_loopback
from evalreg.errors import EvalregError
from evalreg.scoring.backoff import CallError
from evalreg.text import shorten

AZURE_OPENAI_SCOPE = "https://cognitiveservices.azure.com/.default"
TIMEOUT = openai.Timeout(300, connect=10)
_OWN_HEADERS = ("accept", "accept-encoding", "content-length", "content-type", "host", "user-agent")

log = logging.getLogger("evalreg")


@contextmanager
def connect(url: str, key: str | None, *, entra: bool = False) -> Iterator[openai.OpenAI]:
    """Open a client that signs in with `key`, with Entra, or not at all."""

    def only_our_headers(request: Any) -> None:
        # The SDK adds headers from OPENAI_* variables, which may be another server's secrets.
        for name in set(request.headers) - set(_OWN_HEADERS):
            del request.headers[name]
        if key or entra:
            request.headers["Authorization"] = f"Bearer {client.api_key}"

    with ExitStack() as stack:
        token: str | Callable[[], str] = key or "(no key)"
        if entra:
            from azure.identity import DefaultAzureCredential, get_bearer_token_provider

            credential = stack.enter_context(DefaultAzureCredential())
            token = get_bearer_token_provider(credential, AZURE_OPENAI_SCOPE)
        # A redirect would carry the rows elsewhere, and a proxy would read plain http.
        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=not is_loopback(url),
            event_hooks={"request": [only_our_headers]},
        )
        client = openai.OpenAI(base_url=url, api_key=token, max_retries=0, http_client=http)
        yield stack.enter_context(client)


def post(client: openai.OpenAI, route: str, body: Json, *, denied_hint: str) -> Json:
    """Send one request, once, and return the reply's JSON.

    Raises `CallError` where this request failed, and `EvalregError` where any would.
    """
    from azure.core.exceptions import ClientAuthenticationError

    url = f"{client.base_url}{route}"
    options: openai.RequestOptions = {"timeout": TIMEOUT, "follow_redirects": False}
    try:
        # As ASCII, since the SDK's own encoding fails on text with half a surrogate pair.
        text = client.post(route, content=json.dumps(body).encode(), cast_to=str, options=options)
    except openai.APIStatusError as error:
        log.debug("POST %s: %d", url, error.status_code)
        raise _refusal(error, url, client.api_key, denied_hint) from None
    except openai.APIConnectionError as error:
        log.debug("POST %s: no reply", url)
        raise CallError(f"no reply ({type(error.__cause__ or error).__name__})") from None
    except ClientAuthenticationError:
        raise EvalregError(f"no Azure sign-in was found for {url}", denied_hint) from None
    log.debug("POST %s: 200", url)
    with suppress(ValueError, RecursionError):
        if isinstance(reply := json.loads(text), dict):
            return reply
    raise EvalregError(f"{url} does not answer in JSON", "check the server's address")


def _refusal(error: openai.APIStatusError, url: str, key: str, denied_hint: str) -> Exception:
    status = error.status_code
    if status in (401, 403):
        # Servers quote the key that they refuse, whole or in part, so their words are left out.
        return EvalregError(f"{url} refused access (HTTP {status})", denied_hint)
    words = str(error.body.get("message") or error.body) if isinstance(error.body, dict) else ""
    words = words or str(error.body or "")
    said = f"HTTP {status}: {shorten(words.replace(key, '***') if key else words, 300)}"
    if status in (404, 405) or status < 400 or error.code == "model_not_found":
        hint = "check the server's address, and the name of the deployment, model or agent"
        return EvalregError(f"{url} answered {said}", hint)
    if error.code == "insufficient_quota":
        return EvalregError(f"{url} answered {said}", "add credit, or use another server")
    named = f" (`{error.param}`)" if error.param else ""
    return CallError(said + named, status, _retry_after(error.response.headers))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) / per_second) > 0:
                return seconds
    return None
