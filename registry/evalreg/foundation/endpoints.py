"""Which URLs we send rows and tokens to."""

import ipaddress
import re
from urllib.parse import urlsplit

from evalreg.foundation.errors import EvalregError

PROJECT_FORM = "https://ACCOUNT.services.ai.azure.com/api/projects/PROJECT"
#: The hosts of Foundry and Azure OpenAI. Others under `azure.com`, such as a virtual machine's,
#: are their owner's to run, and so to read.
_AZURE_HOST = re.compile(
    r"[a-z0-9.-]+\.((services\.ai|openai|cognitiveservices)\.azure|api\.cognitive\.microsoft)"
    r"\.(com|us)"
)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_azure(url: str) -> bool:
    """Whether Azure itself runs the server at `url`."""
    return bool(_AZURE_HOST.fullmatch(urlsplit(url).hostname or ""))


def entra_scope(url: str, service: str = "ai") -> str:
    """Return the scope of a token for `url`. Azure Government has scopes of its own."""
    is_government = (urlsplit(url).hostname or "").endswith(".azure.us")
    return f"https://{service}.azure.{'us' if is_government else 'com'}/.default"


def safe_url(url: str, origin: str) -> str:
    """Return `url` without a closing slash, or refuse it without repeating a secret it holds."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s\\]", url):
        raise EvalregError(f"{origin} is not an http(s) URL", "copy the whole URL, with `https://`")
    if "@" in parts.netloc or parts.query or parts.fragment:
        message = f"{origin} holds a user name, a query or a fragment"
        raise EvalregError(message, "keep only the scheme, the host and the path")
    if parts.scheme == "http" and not is_loopback(url):
        message = f"{origin} would send data to {parts.hostname} unencrypted"
        raise EvalregError(message, "use `https://`; `http://` is allowed on loopback alone")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def project_endpoint(url: str, origin: str) -> str:
    """Return a project's endpoint, refusing an account's or an Azure OpenAI resource's."""
    url = safe_url(url, origin)
    if not is_loopback(url) and not re.search(r"/api/projects/[^/]+$", url):
        hint = (
            f"use the form {PROJECT_FORM}, from the project's Overview page in the Foundry portal"
        )
        raise EvalregError(f"{origin} is {url}, which is not a project endpoint", hint)
    return url
