"""The routes that call an agent: responses with their conversations, and invocations."""

import json
import uuid
from collections.abc import Iterator

from evalreg.emulator import targets
from evalreg.emulator.agents import INVOCATIONS, PROMPT, AgentRoutes, PlayedAgent
from evalreg.emulator.protocol import (
    OPTIONAL_TEXT,
    TEXT,
    Refusal,
    Request,
    Response,
    Route,
    answer,
    invalid,
    needs_project,
    not_found,
    shape,
)
from evalreg.emulator.service import Service
from evalreg.emulator.store import Records
from evalreg.emulator.traffic import AgentCall, Traffic
from evalreg.emulator.triggers import Triggers
from evalreg.foundation.definition import Json

_TOOL_CALL, _TOOL_OUTPUT = "function_call", "function_call_output"
_ITEMS: Json = {
    "type": "array",
    "items": {
        "if": shape(["type"], type={"const": _TOOL_OUTPUT}),
        "then": shape(["call_id", "output"], output=TEXT),
        "else": {
            "if": shape(["type"], type={"const": _TOOL_CALL}),
            "then": shape(["call_id", "name", "arguments"], name=TEXT, arguments=TEXT),
            "else": targets.MESSAGE,
        },
    },
}
_RESPONSE = shape(
    input={"anyOf": [TEXT, _ITEMS]},
    model=TEXT,
    agent_reference=shape(["name"], name=TEXT, version=OPTIONAL_TEXT),
    conversation=OPTIONAL_TEXT,
    previous_response_id=OPTIONAL_TEXT,
)
_ENDPOINT = "/agents/{}/endpoint/protocols"
_CONVERSATIONS = "/openai/v1/conversations"


class Responses:
    def __init__(self, service: Service, triggers: Triggers) -> None:
        self._service, self._triggers = service, triggers
        self._agents, self._traffic = AgentRoutes(service), Traffic(service)
        self._conversations = Records(service.store, "conversation")

    def routes(self) -> list[Route]:
        return [
            ("POST", "/openai/v1/responses", self._in_project),
            ("GET", "/openai/v1/responses/{}", self._get),
            ("POST", f"{_ENDPOINT}/openai/responses", self._at_endpoint),
            ("POST", f"{_ENDPOINT}/invocations", self._invoke),
            ("POST", _CONVERSATIONS, self._create_conversation),
            ("POST", _CONVERSATIONS + "/{}/items", self._add_items),
            ("DELETE", _CONVERSATIONS + "/{}", self._delete_conversation),
        ]

    def _in_project(self, request: Request) -> Response:
        body = request.json(_RESPONSE)
        if (reference := body.get("agent_reference")) is None:
            return self._respond(body, None, at_endpoint=False)
        agent = self._agent(reference["name"], reference.get("version"))
        if agent.kind != PROMPT:
            raise invalid("Hosted agents can only be called through the agent endpoint")
        return self._respond(body, agent, at_endpoint=False)

    def _at_endpoint(self, request: Request, name: str) -> Response:
        agent = self._agent_with_protocol(name, "responses")
        return self._respond(request.json(_RESPONSE), agent, at_endpoint=True)

    def _invoke(self, request: Request, name: str) -> Response:
        agent = self._agent_with_protocol(name, INVOCATIONS)
        messages = targets.invocation(request.json({}))
        sample = self._ask(agent, agent.stand_in, messages)
        self._traffic.add(AgentCall(messages, sample, agent.name, agent.version))
        return answer({"output_text": sample["output_text"]})

    def _ask(self, agent: PlayedAgent | None, stand_in: str, messages: list[Json]) -> Json:
        try:
            return targets.ask(self._service, stand_in, messages)
        except Refusal:
            if agent:
                self._traffic.add(AgentCall.failed(messages, agent.name, agent.version))
            raise

    def _agent(self, name: str, version: str | None = None) -> PlayedAgent:
        if (agent := self._agents.find(name, version)) is None:
            raise Refusal(404, targets.unknown_name(self._service, name), inner="NotFoundError")
        return agent

    def _agent_with_protocol(self, name: str, protocol: str) -> PlayedAgent:
        agent = self._agent(name)
        if protocol not in agent.protocols:
            raise not_found(f"The protocol `{protocol}` of the agent `{name}`")
        return agent

    def _respond(self, body: Json, agent: PlayedAgent | None, *, at_endpoint: bool) -> Response:
        if body.get("stream"):
            raise needs_project("`stream`")
        new = _messages(body.get("input", []))
        if not (messages := [*self._history(body), *new]):
            raise invalid("The request needs `input`, or a conversation that holds a message")
        if agent:
            messages = agent.with_instructions(messages)
        stand_in = agent.stand_in if agent else body.get("model", "")
        sample = self._ask(agent, stand_in, messages)
        if agent and not sample["tool_definitions"]:
            sample["tool_definitions"] = agent.definition.get("tools", [])
        is_kept = body.get("store") is not False
        call = AgentCall(
            messages,
            sample,
            agent.name if agent else None,
            agent.version if agent else None,
            body.get("conversation"),
            stored=is_kept and not at_endpoint,
            in_session=agent is not None and agent.kind != PROMPT,
        )
        self._traffic.add(call)
        if call.conversation:
            self._extend(call.conversation, [*new, _assistant_message(call)])
        if is_kept:
            self._triggers.response_completed(call)
        return answer(self._shown(call) | {"model": stand_in})

    def _history(self, body: Json) -> list[Json]:
        if conversation := body.get("conversation"):
            return list(self._conversation(conversation)["messages"])
        if earlier := body.get("previous_response_id"):
            call = self._stored(earlier)
            return [
                *(each for each in call.messages if each["role"] != "system"),
                _assistant_message(call),
            ]
        return []

    def _stored(self, response_id: str) -> AgentCall:
        call = self._traffic.response(response_id)
        if call is None or not call.stored:
            raise not_found(f"The response `{response_id}`")
        return call

    def _get(self, _request: Request, response_id: str) -> Response:
        return answer(self._shown(self._stored(response_id)))

    def _shown(self, call: AgentCall) -> Json:
        return {
            "object": "response",
            "id": call.id,
            "created_at": int(self._service.now()),
            "status": "completed",
            "error": None,
            "output": list(_output(call.sample["output_items"])),
            "tools": call.sample["tool_definitions"],
        }

    def _conversation(self, conversation_id: str) -> Json:
        if (record := self._conversations.get(conversation_id)) is None:
            raise not_found(f"The conversation `{conversation_id}`")
        return record

    def _extend(self, conversation_id: str, messages: list[Json]) -> None:
        with self._service.store.transaction():
            earlier = self._conversation(conversation_id)["messages"]
            self._conversations.put(conversation_id, {"messages": [*earlier, *messages]})

    def _create_conversation(self, request: Request) -> Response:
        items = request.json(shape(items=_ITEMS)).get("items", [])
        identity, now = f"conv_{uuid.uuid4().hex}", int(self._service.now())
        self._conversations.put(identity, {"messages": _messages(items)})
        return answer({"object": "conversation", "id": identity, "created_at": now, "metadata": {}})

    def _add_items(self, request: Request, conversation_id: str) -> Response:
        items = request.json(shape(["items"], items=_ITEMS))["items"]
        self._extend(conversation_id, _messages(items))
        return answer({"object": "list", "data": items, "has_more": False})

    def _delete_conversation(self, _request: Request, conversation_id: str) -> Response:
        self._conversation(conversation_id)
        self._conversations.delete(conversation_id)
        return answer({"object": "conversation.deleted", "id": conversation_id, "deleted": True})


def _messages(given: str | list[Json]) -> list[Json]:
    """Return a request's input as the plain messages that a stand-in takes."""
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return list(map(_message, given))


def _message(item: Json) -> Json:
    if item.get("type") == _TOOL_OUTPUT:
        return {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
    if item.get("type") == _TOOL_CALL:
        function = {"name": item["name"], "arguments": item["arguments"]}
        call = {"id": item["call_id"], "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    return targets.as_text_message(item)


def _assistant_message(call: AgentCall) -> Json:
    return {"role": "assistant", "content": call.sample["output_text"]}


def _output(items: list[Json]) -> Iterator[Json]:
    """Yield a reply's messages, tool calls and tool results as the Responses API words them."""
    for item in items:
        for part in item["content"] if item.get("role") in ("assistant", "tool") else ():
            if part.get("type") == "tool_call":
                call = {"call_id": part.get("tool_call_id"), "name": part.get("name")}
                yield call | {"type": "function_call", "arguments": _as_text(part.get("arguments"))}
            elif part.get("type") == "tool_result":
                result = _as_text(part.get("tool_result"))
                yield {"type": _TOOL_OUTPUT, "call_id": item.get("tool_call_id"), "output": result}
            elif "text" in part:
                yield {
                    "type": "message",
                    "id": f"msg_{uuid.uuid4().hex}",
                    "role": "assistant",
                    "status": "completed",
                    "content": [{"type": "output_text", "text": part["text"], "annotations": []}],
                }


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
