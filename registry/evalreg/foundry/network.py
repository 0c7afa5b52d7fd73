"""One choice of proxy and trusted certificates, for every HTTP library that the SDKs use."""

from __future__ import annotations

import os
import ssl
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import httpx2

from evalreg.foundation.endpoints import is_loopback
from evalreg.foundation.errors import ServiceError

# A run that only asks a judge needs neither `requests` nor azure-core, so those load on first use.
if TYPE_CHECKING:
    from azure.core.pipeline.transport import RequestsTransport

#: `requests` reads only the first two of these, and `httpx2` only the last two.
CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
CONNECT_TIMEOUT = 10.0
READ_TIMEOUT = 120.0
POOL_SIZE = 64


def ca_bundle() -> str | None:
    """Return the file or folder of certificates that the shell names, if it names one."""
    for name in CA_VARIABLES:
        if path := os.environ.get(name):
            if not os.path.exists(path):
                hint = "point it at a PEM file with your network's certificate authority"
                raise ServiceError(f"{name} is {path}, which does not exist", hint)
            return path
    return None


def proxy_for(url: str) -> str | None:
    """Return the proxy for `url`. Loopback has none: a proxy would read the token in clear."""
    if is_loopback(url):
        return None
    import requests

    proxy = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def azure_transport(url: str) -> RequestsTransport:
    """Return a transport for an Azure SDK client that talks to `url`'s host."""
    import requests
    from azure.core.pipeline.transport import RequestsTransport

    session = requests.Session()
    # Else a `.netrc` entry would replace our token, and loopback could go through a proxy.
    session.trust_env = False
    scheme = urlsplit(url).scheme
    session.mount(f"{scheme}://", requests.adapters.HTTPAdapter(pool_maxsize=POOL_SIZE))
    if proxy := proxy_for(url):
        session.proxies = {scheme: proxy}
    return RequestsTransport(
        session=session,
        connection_verify=(scheme == "https" and ca_bundle()) or True,
        connection_timeout=CONNECT_TIMEOUT,
        read_timeout=READ_TIMEOUT,
    )


def http_client(url: str, context: ssl.SSLContext | None = None) -> httpx2.Client:
    """Return a client that talks to `url`'s host and to no other. Clients can share a `context`."""
    try:
        return httpx2.Client(
            verify=context or ssl_context(url),
            proxy=proxy_for(url),
            trust_env=False,
            follow_redirects=False,
            timeout=httpx2.Timeout(READ_TIMEOUT, connect=CONNECT_TIMEOUT),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=POOL_SIZE),
        )
    except (ValueError, ImportError, httpx2.InvalidURL):
        # The library's message would repeat the proxy's password.
        message = "the proxy in HTTPS_PROXY or ALL_PROXY cannot be used"
        raise ServiceError(message, "use the form http://HOST:PORT") from None


def ssl_context(url: str) -> ssl.SSLContext:
    """Return the certificates to trust for `url`."""
    if urlsplit(url).scheme == "http":
        # Trusts nothing, and saves loading the system's certificates.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if (bundle := ca_bundle()) is None:
        return httpx2.create_ssl_context(trust_env=False)
    try:
        if os.path.isdir(bundle):
            return ssl.create_default_context(capath=bundle)
        return ssl.create_default_context(cafile=bundle)
    except OSError:
        raise ServiceError(f"{bundle} holds no certificate", "save it in PEM format") from None
