"""Which server judges locally, and with which key."""

import os
from dataclasses import dataclass, field

from evalreg.foundation.config import Config, Environment, Setting
from evalreg.foundation.endpoints import entra_scope, safe_url
from evalreg.foundation.errors import EvalregError

_V1 = "/openai/v1"


@dataclass(frozen=True)
class ModelServer:
    """An OpenAI-style API, where it was set, and how to sign in: by Entra for `scope`, or `key`."""

    url: str
    origin: str
    denied_hint: str
    key: str | None = field(default=None, repr=False)
    scope: str | None = None

    @property
    def sign_in(self) -> str:
        return "Entra" if self.scope else "a key" if self.key else "no key"


def judge_choice(config: Config, environment: Environment) -> ModelServer | None:
    """Return the first server that is set: OpenAI-compatible, Azure OpenAI, or the project."""
    if given := config.variable("OPENAI_BASE_URL"):
        url = safe_url(given.value, given.origin)
        key = _key_beside(config, "OPENAI_BASE_URL", "OPENAI_API_KEY", given.value)
        hint = f"set OPENAI_API_KEY to this server's own key, written out beside {given.origin}"
        return ModelServer(url, given.origin, hint, key)
    if given := config.variable("AZURE_OPENAI_ENDPOINT"):
        url = safe_url(given.value, given.origin).removesuffix(_V1).removesuffix("/openai") + _V1
        key = _key_beside(config, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", given.value)
        hint = (
            f"set AZURE_OPENAI_API_KEY to this resource's key, beside {given.origin}; or run"
            " `az login`, and ask for the role Cognitive Services OpenAI User"
        )
        by_entra = url.startswith("https:") and not key
        if by_entra:
            Setting(url, given.origin).refuse_entra_for_strangers("put its key beside it")
        scope = entra_scope(url, "cognitiveservices") if by_entra else None
        return ModelServer(url, given.origin, hint, key, scope)
    if environment.endpoint and not environment.is_local:
        return project_server(config, environment)
    return None


def project_server(config: Config, environment: Environment) -> ModelServer:
    """Return the API of the project's own models and agents."""
    url, origin = environment.require_endpoint() + _V1, "the project"
    if url.startswith("https:"):
        hint = "run `az login`, and ask for the role Foundry User on the Foundry account"
        return ModelServer(url, origin, hint, scope=entra_scope(url))
    token = config.token_for(environment.endpoint)
    hint = "set EVALREG_TOKEN to the token that `evalreg serve` prints"
    key = _sendable(token, "EVALREG_TOKEN") if token else None
    return ModelServer(url, origin, hint, key)


def _key_beside(config: Config, url_name: str, key_name: str, url: str) -> str | None:
    """Return the key that is set in the same place as this URL.

    A shell often holds a key for another server, and a checkout's `.env` must not attract it.
    """
    for place in (os.environ, config.dotenv):
        key = place.get(key_name, "").strip()
        if key and place.get(url_name, "").strip().rstrip("/") == url.rstrip("/"):
            return _sendable(key, key_name)
    return None


def _sendable(key: str, name: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise EvalregError(f"{name} holds a character that no key has", "copy the key again")
    return key
