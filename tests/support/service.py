"""Payloads, a client and scripted servers, for the tests of the client and the emulator."""

import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests
import trustme
from azure.core.credentials import AccessToken

from evalreg.foundation.errors import ServiceError
from evalreg.foundry.network import CA_VARIABLES
from evalreg.foundry.project import Project
from evalreg.kinds import define, kind_of
from support.repository import nested

AZURE_TOKEN = "azure-secret-token"
TEMPLATE = {
    "type": "template",
    "template": [
        {
            "type": "message",
            "role": "user",
            "content": {"type": "input_text", "text": "{{item.query}}"},
        }
    ],
}


@pytest.fixture
def project(emulator):
    with Project(emulator.endpoint, emulator.token) as opened:
        yield opened


@pytest.fixture
def http(emulator):
    """Send one request to the emulator as it is, with no client in between."""

    def send(method, path, **options):
        headers = {
            "Authorization": f"Bearer {emulator.token}",
            "Foundry-Features": "Evaluations=V1Preview",
        }
        headers |= options.pop("headers", {})
        params = {"api-version": "v1"} | options.pop("params", {})
        url = emulator.endpoint + path
        return requests.request(method, url, headers=headers, params=params, timeout=20, **options)

    return send


def code(name="score", returns="item['x']", schema=None, **settings):
    text = f"def grade(sample, item):\n    return {returns}\n"
    return define(name, kind_of("code").body(settings, text, schema or nested()))


def criterion(evaluator="score", mapping=None, name=None, **parameters):
    if not evaluator.startswith("builtin."):
        parameters = {"pass_threshold": 0.5} | parameters
    return {
        "type": "azure_ai_evaluator",
        "name": name or evaluator,
        "evaluator_name": evaluator,
        "initialization_parameters": parameters,
        "data_mapping": mapping or {},
    }


def from_item(*names):
    return {name: f"{{{{item.{name}}}}}" for name in names}


def eval_payload(*criteria, item_schema=None):
    config = {"type": "custom", "item_schema": item_schema or {}, "include_sample_schema": True}
    return {"name": "test", "data_source_config": config, "testing_criteria": list(criteria)}


def inline(rows, agent=None):
    source = {"type": "file_content", "content": [{"item": row} for row in rows]}
    if agent is None:
        return {"type": "jsonl", "source": source}
    target = {"type": "azure_ai_agent", "name": agent}
    return {
        "type": "azure_ai_target_completions",
        "source": source,
        "input_messages": TEMPLATE,
        "target": target,
    }


def start(project, data_source, *criteria, **options):
    evaluation = project.evals.create_eval(eval_payload(*(criteria or [criterion()]), **options))
    return project.evals.create_run(evaluation["id"], {"data_source": data_source})


def wait(project, run, until=lambda run: run["status"] != "in_progress"):
    deadline = time.monotonic() + 60
    while not until(run := project.evals.get_run(run["eval_id"], run["id"])):
        assert time.monotonic() < deadline, run
        time.sleep(0.01)
    return run


def finish(project, run):
    """Return the run when it is over, and its output items."""
    return wait(project, run), list(project.evals.output_items(run["eval_id"], run["id"]))


def scores(items):
    return [item["results"][0]["score"] for item in items]


def failure(call, *arguments):
    with pytest.raises(ServiceError) as raised:
        call(*arguments)
    return raised.value


def log_in(monkeypatch, get_token=lambda: AccessToken(AZURE_TOKEN, 2**40)):
    """Stand in for `DefaultAzureCredential`, and return the list of scopes asked for."""
    asked = []

    def fetch(scope):
        asked.append(scope)
        return get_token()

    credential = SimpleNamespace(get_token=fetch)
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda **_: credential)
    return asked


@contextmanager
def serving(handler, tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.handle_error = lambda *_: None
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    with server:
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def scripted_server(respond, tls=None):
    """Serve `respond(request) -> (status, body[, headers])`, keeping each request in `.seen`."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            seen.append(
                SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=body
                )
            )
            status, content, *headers = respond(seen[-1])
            if not isinstance(content, bytes):
                content = b"" if content is None else json.dumps(content).encode()
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(content)} | dict(*headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    with serving(Handler, tls) as port:
        yield SimpleNamespace(port=port, url=f"http://127.0.0.1:{port}", seen=seen)


@contextmanager
def scripted_project(*answers):
    """A client whose requests get `answers` in turn, and then the last one for ever."""
    remaining = list(answers)

    def respond(_request):
        return remaining.pop(0) if len(remaining) > 1 else remaining[0]

    with scripted_server(respond) as server, Project(f"{server.url}/p", "token") as project:
        yield project, server.seen


def private_tls(folder, monkeypatch, variable="SSL_CERT_FILE"):
    """Return a server's TLS context, from a new authority that only `variable` trusts."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in CA_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    if variable:
        monkeypatch.setenv(variable, str(folder / "ca.pem"))
    return context


def recording(shared, name):
    return json.loads((shared / "recordings" / f"{name}.json").read_text(encoding="utf-8"))
