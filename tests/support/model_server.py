"""A scripted model on loopback, which speaks OpenAI's chat completions and Responses APIs."""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUESTION, PREAMBLE, ANSWER = "Cancel booking 4.", "Let me look.", "Booking 4 is cancelled."
#: The calls that the model makes, one a step, before it answers.
CALLS = [("look_up", {"ref": 4}), ("cancel_booking", {"ref": 4})]
STRUCTURED = {"verdict": "cancelled"}
TOKENS_A_STEP = 15


def _step(body, results):
    """Return the words and the call that follow so many results."""
    form = body.get("response_format") or body.get("text", {}).get("format") or {}
    is_strict = form.get("type") == "json_schema"
    if body["model"] in ("eager", "hasty"):
        return _next_tool(body, results)
    if results < len(CALLS):
        return (None if results or is_strict else PREAMBLE), CALLS[results]
    offered = [tool.get("function", tool)["name"] for tool in body["tools"]]
    if finishing := [name for name in offered if name not in dict(CALLS)]:
        return None, (finishing[0], STRUCTURED)
    return (json.dumps(STRUCTURED) if is_strict else ANSWER), None


def _next_tool(body, results):
    """The model `eager` calls each tool that it is offered once, and then answers."""
    tools = [tool.get("function", tool) for tool in body.get("tools") or ()][results:]
    if not tools:
        return ANSWER, None
    kinds = {name: each.get("type") for name, each in tools[0]["parameters"]["properties"].items()}
    return None, (tools[0]["name"], {k: 4 if v == "integer" else "Go." for k, v in kinds.items()})


def _completion(body):
    results = sum(each["role"] == "tool" for each in body["messages"])
    words, call = _step(body, results)
    message = {"role": "assistant", "content": words}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"id": f"c{results}", "type": "function", "function": function}]
    ending = "tool_calls" if call else "length" if body["model"] == "short" else "stop"
    return {
        "id": f"chat_{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "finish_reason": ending, "message": message}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": TOKENS_A_STEP},
    }


def _response(body):
    results = sum(each.get("type") == "function_call_output" for each in body["input"])
    words, call = _step(body, results)
    is_cut = body["model"] == "short" and not call
    status = "incomplete" if is_cut else "completed"
    thought = [{"type": "summary_text", "text": "A private thought."}]
    output = [
        {"type": "reasoning", "id": f"rs_{results}", "summary": thought, "encrypted_content": "x"}
    ]
    if words:
        content = [{"type": "output_text", "text": words, "annotations": []}]
        said = {"role": "assistant", "status": status, "content": content}
        output.append({"type": "message", "id": f"msg_{results}"} | said)
    if call:
        made = {"call_id": f"c{results}", "name": call[0], "arguments": json.dumps(call[1])}
        output.append({"type": "function_call", "id": f"fc_{results}", "status": status} | made)
        if body["model"] == "hasty":
            # It is like `eager`, but also calls its last tool in the same step.
            last = {"call_id": "last", "name": body["tools"][-1]["name"], "arguments": "{}"}
            output.append(output[-1] | {"id": "fc_last"} | last)
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": output,
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 10,
            "output_tokens": 5,
            "total_tokens": TOKENS_A_STEP,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _events(whole):
    """Yield a completion or a response as the events of a stream."""
    if "choices" in whole:
        (choice,) = whole["choices"]
        for call in choice["message"].get("tool_calls", ()):
            call["index"] = 0
        delta = {"index": 0, "delta": choice["message"], "finish_reason": choice["finish_reason"]}
        yield whole | {"object": "chat.completion.chunk", "choices": [delta]}
        return
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        blank = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        yield {"type": "response.output_item.added", "item": item | blank} | place
        if "arguments" in item:
            yield {
                "type": "response.function_call_arguments.delta",
                "delta": item["arguments"],
            } | place
        for part in item.get("content", ()):
            yield {"type": "response.output_text.delta", "delta": part["text"]} | place
        yield {"type": "response.output_item.done", "item": item} | place
    yield {"type": f"response.{whole['status']}", "response": whole}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        answer = {"/v1/chat/completions": _completion, "/v1/responses": _response}[self.path]
        kind, content = "application/json", json.dumps(answer(body)).encode()
        if body.get("stream"):
            events = (f"data: {json.dumps(each)}\n\n" for each in _events(answer(body)))
            kind, content = "text/event-stream", "".join(events).encode()
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def model_server():
    """Yield the server's address, and the requests that it has had."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", server.requests
        server.shutdown()
