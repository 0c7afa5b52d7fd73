"""A scripted OpenAI-compatible server on loopback, standing in for a judge model.

    with ScriptedJudge(monkeypatch) as judge:
        judge.answer = lambda call: 1 if "rude" in call.prompt else 5

An answer, in `answer` or in the queue `script`, is one of:
a number or bool (the verdict, in whichever shape the request asks for), a dict (the reply's JSON),
a str (the reply's text), a `Raw` HTTP reply, `DROP`, or a function from the `Call` to one of these.
"""

import json
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai.types.chat.completion_create_params import CompletionCreateParamsBase

from evalreg.grading.graders import row_grader
from evalreg.kinds import define, kind_of
from evalreg.kinds.criterion import CriterionOptions, build_criterion
from evalreg.kinds.mapping import RunInputs
from support.repository import flat

MODEL = "scripted-judge"
SERVED = "scripted-2027-01-01"
REASON = "Scripted."
TOKENS = 30
DROP = object()
#: What the chat API defines, by OpenAI's own client. Its servers refuse any other field.
CHAT_FIELDS = {*CompletionCreateParamsBase.__annotations__, "stream"}


@dataclass
class Raw:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def refusal(status, message="Refused.", headers=None, **error):
    return Raw(status, {"error": {"message": message, **error}}, headers or {})


def completion(text, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    choices = [{"message": message, "finish_reason": finish_reason}]
    return Raw(200, {"choices": choices, "usage": {"total_tokens": TOKENS}})


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    #: The model that answers it.
    model: str | None = None

    @property
    def prompt(self):
        """The last message's text."""
        return self.body["messages"][-1]["content"]

    def verdict(self, value):
        """Return `value` in the shape that a prompt, a rubric or a built-in asks for."""
        schema = self.body.get("response_format", {}).get("json_schema", {}).get("schema")
        if schema is None:
            return {"reason": REASON, "result": value, "score": value, "status": "completed"}
        return _filled(schema, value)


def _filled(schema, value):
    if "properties" in schema:
        return {name: _filled(each, value) for name, each in schema["properties"].items()}
    return REASON if schema.get("type") == "string" else value


class ScriptedJudge:
    """Given `monkeypatch`, it makes itself the judge of whatever the test runs."""

    def __init__(self, monkeypatch=None, answer=5, latency=0.0):
        self.answer, self.latency = answer, latency
        self.script, self.calls = [], []
        #: The models that take turns to answer. With none, the replies name no model.
        self.models = [SERVED]
        self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.judge = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        if monkeypatch:
            monkeypatch.setenv("OPENAI_BASE_URL", self.url)
            monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", MODEL)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def asked(self):
        """The calls about rows, without those that only check the judge and its model."""
        return [call for call in self.calls if call.prompt != "Is this a test?"]

    def reply(self, call):
        if call.path.endswith("/chat/completions") and (unknown := call.body.keys() - CHAT_FIELDS):
            return refusal(400, f"Unrecognized request argument supplied: {min(unknown)}")
        with self._lock:
            call.model = self.models[len(self.calls) % len(self.models)] if self.models else None
            self.calls.append(call)
            answer = self.script.pop(0) if self.script else self.answer
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        time.sleep(self.latency)
        answer = answer(call) if callable(answer) else answer
        with self._lock:
            self._at_once -= 1
        if isinstance(answer, int | float):
            answer = call.verdict(answer)
        if isinstance(answer, dict):
            answer = json.dumps(answer)
        reply = completion(answer) if isinstance(answer, str) else answer
        if (
            call.model
            and isinstance(getattr(reply, "body", None), dict)
            and "choices" in reply.body
        ):
            return replace(reply, body=reply.body | {"model": call.model})
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def server_bind(self):
        # The inherited one looks up the host's name, which takes seconds on some machines.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request, client_address):
        # A run that stops hangs up on the calls still in flight.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.judge.reply(Call(self.path, headers, body))
        if reply is DROP:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        sent = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (sent | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def criterion_of(definition, *, name="quality", columns=None, judge=MODEL, **choices):
    """Return the criterion that a suite over rows with these columns would make."""
    available = RunInputs(columns or list(definition.contract.columns))
    return build_criterion(
        name, definition.pin("1"), CriterionOptions(**choices), available, judge
    )[0]


def grade(workspace, definition, item, **choices):
    """Grade one row as `score` does, and return its result without what it cost."""
    criterion = criterion_of(definition, columns=list(item), **choices)
    result = row_grader(criterion, definition, workspace._context.judge)(item).result
    return {key: value for key, value in result.items() if key not in ("seconds", "tokens")}


def prompt_evaluator(text="Rate {{response}}", columns=("response",), required=None, **metric):
    metrics = {"metrics": {"result": metric}} if metric else {}
    schema = flat(columns if required is None else required, **dict.fromkeys(columns, "string"))
    return define("tone", kind_of("prompt").body(metrics, text, schema))
