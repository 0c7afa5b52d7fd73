"""Where tokens and rows go: logins, proxies, private certificates, links and redirects."""

import select
import socket
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError

from evalreg.foundation.errors import EvalregError
from evalreg.foundry import network
from evalreg.foundry.login import AzureLogin
from evalreg.foundry.project import Project
from support.service import (
    AZURE_TOKEN,
    failure,
    log_in,
    private_tls,
    scripted_project,
    scripted_server,
    serving,
)

EMPTY = {"value": [], "data": []}


def anything(request):
    """Answer as a project with nothing in it, and as its storage."""
    if request.method == "GET":
        return (404, {}) if "/datasets/" in request.path else (200, EMPTY)
    signed = f"https://{request.headers['Host']}/account/container?sp=w&sig=secret"
    grant = {"id": "dataset", "blobReference": {"credential": {"sasUri": signed}}}
    return (201, None) if request.method == "PUT" else (200, grant)


def through_each_client(project, file):
    return [
        project.catalog.newest,
        lambda: list(project.evals.list_evals()),
        lambda: project.datasets.upload("rows", "1", file),
    ]


@contextmanager
def tunnel_to(port):
    """A proxy that connects to `port` on loopback, and lists the hosts that it was asked for."""
    asked = []

    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            with socket.create_connection(("127.0.0.1", port)) as server:
                self.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {server: self.connection, self.connection: server}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[end].sendall(data)

    with serving(Proxy) as proxy_port:
        yield f"127.0.0.1:{proxy_port}", asked


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("evalreg.calls.backoff.sleep", lambda seconds: None)


@pytest.fixture
def rows(repo):
    return repo.write("rows.jsonl", [{"x": 1}])


@pytest.fixture
def remote(monkeypatch):
    """Have `localhost` count as a host elsewhere, so that a proxy applies to it."""
    monkeypatch.setattr(network, "is_loopback", lambda url: False)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_each_client_uses_the_proxy_and_the_private_authority(
    rows, tmp_path, monkeypatch, remote, variable
):
    asked_scopes = log_in(monkeypatch)
    tls = private_tls(tmp_path, monkeypatch, variable)
    with scripted_server(anything, tls) as server, tunnel_to(server.port) as (proxy, tunnels):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        with Project(f"https://localhost:{server.port}/p", "emulator-token") as project:
            for call in through_each_client(project, rows):
                call()

    assert tunnels == [f"localhost:{server.port}"] * len(server.seen)
    sent = {(each.method == "PUT", each.headers["Authorization"]) for each in server.seen}
    assert sent == {(False, f"Bearer {AZURE_TOKEN}"), (True, None)}
    assert asked_scopes == ["https://ai.azure.com/.default"]


def test_an_unknown_authority_is_refused_with_the_way_to_trust_it(rows, tmp_path, monkeypatch):
    log_in(monkeypatch)
    monkeypatch.setattr("evalreg.calls.backoff.sleep", pytest.fail)
    with (
        scripted_server(anything, private_tls(tmp_path, monkeypatch, None)) as server,
        Project(f"https://localhost:{server.port}/p") as project,
    ):
        hints = [failure(call).hint for call in through_each_client(project, rows)[:2]]
    assert all(hint.startswith("set REQUESTS_CA_BUNDLE") for hint in hints)
    assert server.seen == []


def test_loopback_never_goes_through_a_proxy(emulator, rows, monkeypatch):
    with scripted_server(lambda _: (502, None)) as proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        with Project(emulator.endpoint, emulator.token) as project:
            for call in through_each_client(project, rows):
                call()
    assert proxy.seen == []


def test_no_proxy_is_honoured(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".internal.invalid")
    assert network.proxy_for("https://a.internal.invalid/p") is None
    assert network.proxy_for("https://a.invalid/p") == "http://proxy.invalid:3128"


@pytest.mark.parametrize("scheme", ["http", "gopher"])
def test_a_proxy_that_fails_is_named_without_its_password(
    rows, tmp_path, monkeypatch, remote, scheme
):
    log_in(monkeypatch)
    private_tls(tmp_path, monkeypatch)
    with scripted_server(anything) as server:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:hunter2@127.0.0.1:{server.port}")
        with Project(f"https://localhost:{server.port}/p") as project:
            errors = [str(failure(call)) for call in through_each_client(project, rows)[:2]]
    assert all("HTTPS_PROXY" in error and "hunter2" not in error for error in errors)


def test_a_bundle_can_be_a_folder_and_must_exist_and_hold_certificates(repo, monkeypatch):
    for name, words in (
        ("absent.pem", "does not exist"),
        (repo.write("a.pem", "?"), "no certificate"),
    ):
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(name))
        assert words in failure(network.http_client, "https://a.invalid").message
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(repo.root))
    network.http_client("https://a.invalid").close()


def test_the_token_follows_no_link_and_no_redirect():
    with scripted_server(lambda _: (200, EMPTY)) as other:
        first = {"value": [], "nextLink": f"{other.url}/elsewhere?continuationToken=a%2Bb"}
        with scripted_project((200, first), (200, EMPTY)) as (project, seen):
            project.catalog.newest()
        assert (
            seen[1].path
            == "/p/evaluators?api-version=v1&type=custom&limit=100&continuationToken=a%2Bb"
        )

        with scripted_project((307, None, {"Location": other.url})) as (project, _):
            for call in through_each_client(project, None)[:2]:
                assert "redirect is never followed" in failure(call).hint
    assert other.seen == []


def test_settings_for_other_servers_do_not_reach_the_project(repo, monkeypatch, capsys):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "leaked")
    custom = "X-Key: leaked\nAuthorization: leaked\nAccept: leaked\nHost: leaked"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    monkeypatch.setenv("NETRC", str(repo.write("netrc", "default login me password leaked")))

    with scripted_project((200, EMPTY)) as (project, seen):
        for call in through_each_client(project, None)[:2]:
            call()

    assert [request.headers.get_all("Authorization") for request in seen] == [["Bearer token"]] * 2
    assert not any("leaked" in str(request.headers) for request in seen)


def test_plain_http_is_for_loopback_and_sends_no_token_unless_given_one():
    with pytest.raises(EvalregError, match="unencrypted"):
        Project("http://a.invalid/api/projects/p")
    with scripted_server(anything) as server:
        assert "cannot carry" in failure(Project, server.url, "two\nlines").message
        with Project(server.url) as project:
            for call in through_each_client(project, None)[:2]:
                call()
    assert [request.headers["Authorization"] for request in server.seen] == [None, None]


def test_a_token_is_renewed_before_it_expires(monkeypatch):
    tokens = iter([AccessToken("old", int(time.time()) + 30), AccessToken("new", 2**40)])
    log_in(monkeypatch, tokens.__next__)
    login = AzureLogin("scope")
    assert [login.get_token().token for _ in range(3)] == ["old", "new", "new"]


def test_entras_own_reason_is_passed_on_by_both_clients(tmp_path, monkeypatch):
    def expired():
        raise ClientAuthenticationError(
            "Failed.\n\tAzureCliCredential: AADSTS700082: expired\nSee…"
        )

    log_in(monkeypatch, expired)
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    with (
        scripted_server(anything, private_tls(tmp_path, monkeypatch)) as server,
        Project(f"https://localhost:{server.port}/p") as project,
    ):
        messages = {failure(call).message for call in through_each_client(project, None)}
    assert messages == {"could not log in to Azure: AzureCliCredential: AADSTS700082: expired"}
