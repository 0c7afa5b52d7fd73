"""Calling the functions that stand in for agents and models."""

import json
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from evalreg.calls.pool import Pool
from evalreg.emulator.agents import INVOCATIONS, AgentRoutes
from evalreg.emulator.protocol import TEXT, Refusal, by_type, invalid, needs_project, shape
from evalreg.emulator.service import Service
from evalreg.emulator.traffic import AgentCall, Traffic
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.reply import Reply
from evalreg.suite.target import TargetError, render
from evalreg.targets.callable import Function, load_stand_in, missing_stand_in

TARGET_RUN = "azure_ai_target_completions"
TARGET = by_type(
    azure_ai_agent=shape(["name"], name=TEXT, version={"type": ["string", "null"]}),
    azure_ai_model=shape(["model"], model=TEXT),
)
_MEDIA = ("input_image", "input_audio")
_PART = {"anyOf": [shape(["text"], text=TEXT), shape(["type"], type={"enum": list(_MEDIA)})]}
_CONTENT = {"anyOf": [TEXT, _PART, {"type": "array", "items": _PART}]}
MESSAGE = shape(["role", "content"], role=TEXT, content=_CONTENT)
#: A template of messages, or else the agent's own request body.
INPUT_MESSAGES = shape() | {
    "if": shape(["type"], type={"const": "template"}),
    "then": shape(["template"], template={"type": "array", "items": MESSAGE}),
}
_CALL_FAILED = "TARGET_INVOCATION_FAILED"
_CONCURRENT_CALLS = 8
_LOADING = threading.Lock()


def unknown_name(service: Service, name: str) -> str:
    """Return the message for a name that nothing stands in for."""
    hint = missing_stand_in(name, service.agents).hint
    return f"The emulator has no agent or model `{name}`: {hint}"


def require_deployment(service: Service, name: str) -> None:
    if name not in service.agents:
        raise Refusal(404, unknown_name(service, name), "DeploymentNotFound")


def ask(service: Service, name: str, messages: list[Json]) -> Json:
    """Call a stand-in once, and return its reply as a target run's `sample`."""
    require_deployment(service, name)
    try:
        return _load(service, name).reply(messages, {}).sample()
    except EvalregError as error:
        raise Refusal(500, error.message, _CALL_FAILED) from None


def as_text_message(message: Json) -> Json:
    """Return a message with its content as text, which is all that a stand-in takes."""
    content = message["content"]
    parts = content if isinstance(content, list) else [content]
    if any(isinstance(part, dict) and part.get("type") in _MEDIA for part in parts):
        raise needs_project("A message with an image or a sound")
    texts = (part if isinstance(part, str) else part["text"] for part in parts)
    return {"role": message["role"], "content": "".join(texts)}


def invocation(body: Json) -> list[Json]:
    """Return what a stand-in is given for a request on the invocations protocol."""
    return [{"role": "user", "content": json.dumps(body, ensure_ascii=False)}]


class TargetRun:
    """The target of one run. Building it refuses what creating the run refuses."""

    def __init__(self, service: Service, data_source: Json) -> None:
        self._service, self._input = service, data_source["input_messages"]
        target = data_source["target"]
        name = target["name" if target["type"] == "azure_ai_agent" else "model"]
        self._agent = None
        if target["type"] == "azure_ai_agent":
            self._agent = AgentRoutes(service).find(name, target.get("version"))
        self._stand_in = self._agent.stand_in if self._agent else name
        if self._stand_in not in service.agents:
            message = unknown_name(service, self._stand_in)
            raise Refusal(400, message, "EvalValidationFailed", "ResourceNotFound")
        # An agent with both protocols is called by invocations.
        self._is_invoked = self._agent is not None and INVOCATIONS in self._agent.protocols
        self._template = None
        if self._input.get("type") == "template":
            self._template = list(map(as_text_message, self._input["template"]))
        elif not self._is_invoked:
            raise invalid("`input_messages` must be a template, unless the agent takes invocations")

    def calls(self, rows: Iterable[Json], *, rendered: bool) -> Iterator[tuple[Json, Json, Json]]:
        """Yield each row with the target's reply, and with the `sample` of its output item."""
        function = _load(self._service, self._stand_in)

        def call(row: Json) -> tuple[Json, Json, Json]:
            try:
                messages = self._messages(row if rendered else None)
                reply = function.reply(messages, row).sample()
            except TargetError as error:
                # The service goes on to grade an empty answer.
                failure = {"code": _CALL_FAILED, "message": error.message}
                return row, Reply.of("").sample(), {"error": failure}
            if agent := self._agent:
                Traffic(self._service).add(AgentCall(messages, reply, agent.name, agent.version))
            output = [{"role": "assistant", "content": reply["output_text"]}]
            return row, reply, {"input": messages, "output": output}

        with Pool(_CONCURRENT_CALLS, wait=False) as pool:
            yield from pool.in_order(call, rows)

    def _messages(self, row: Json | None) -> list[Json]:
        """Return a row's messages. With no row, their templates stay as they are."""
        if self._template is None:
            return invocation(_filled(self._input, row))
        if self._is_invoked:
            raise TargetError("the agent takes invocations, and was sent a template of messages")
        messages: list[Json] = _filled(self._template, row)
        return self._agent.with_instructions(messages) if self._agent else messages


def _filled(value: Any, row: Json | None) -> Any:
    if isinstance(value, dict):
        return {key: _filled(each, row) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, row) for each in value]
    return render(value, row) if isinstance(value, str) and row is not None else value


def _load(service: Service, name: str) -> Function:
    """Import a stand-in once, so that it keeps its state from call to call."""
    spec = service.agents[name]
    with _LOADING:
        if spec not in service.applications:
            service.applications[spec] = load_stand_in(name, service.agents, service.root)
        return service.applications[spec]
