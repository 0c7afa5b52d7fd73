"""The rows that the service builds from stored responses, and from traces."""

from dataclasses import replace
from typing import Any

from evalreg.emulator.protocol import (
    POSITIVE,
    TEXT,
    Refusal,
    by_type,
    needs_project,
    not_found,
    shape,
)
from evalreg.emulator.service import Service
from evalreg.emulator.traffic import AgentCall, Traffic
from evalreg.foundation.definition import Json
from evalreg.foundry.rule import TRACES_TYPE
from evalreg.kinds import mapping
from evalreg.reply import Reply
from evalreg.reply.messages import text_of

RESPONSES_TYPE = "azure_ai_responses"
TRACE_SOURCE_TYPE = "azure_ai_trace_data_source"
_HOUR = 3600
_DEFAULT_MAX_TRACES = 1000
_IDS: Json = {"type": "array", "items": TEXT}
_FILTER = shape(
    trace_ids=_IDS,
    conversation_ids=_IDS,
    agent_id=TEXT,
    agent_name=TEXT,
    agent_version=TEXT,
    start_time={"type": "number"},
    end_time={"type": "number"},
    lookback_hours=POSITIVE,
    max_traces=POSITIVE,
)
_ENTRIES: Json = {"type": "array", "items": {"anyOf": [TEXT, shape(["item"], item=shape())]}}
_RETRIEVAL = shape(
    ["source"],
    data_mapping=shape(response_id=TEXT),
    source=by_type(file_content=shape(["content"], content=_ENTRIES)),
)
#: The shape of each data source, by its type.
DATA_SOURCES = {
    RESPONSES_TYPE: shape(["item_generation_params"], item_generation_params=_RETRIEVAL),
    TRACES_TYPE: _FILTER,
    TRACE_SOURCE_TYPE: shape(["trace_source"], trace_source=_FILTER),
}
SCENARIOS = {RESPONSES_TYPE: "responses", TRACES_TYPE: "traces", TRACE_SOURCE_TYPE: "traces"}


def traffic_rows(service: Service, run: Json) -> list[Json]:
    """Return a run's rows, the same ones each time. Raises `Refusal` if the run fails."""
    source = run["data_source"]
    if run.get("evaluation_level") == "conversation":
        raise needs_project("Grading traffic by conversation")
    if source["type"] == RESPONSES_TYPE:
        ids = _response_ids(source["item_generation_params"])
        return [_response_row(_stored(service, each)) for each in ids]
    calls = _traces(service, source.get("trace_source", source), run["created_at"])
    if not calls:
        raise Refusal(400, "No trace data found for the given filter")
    return [row for call in calls for row in _trace_rows(service, call)]


def _response_ids(parameters: Json) -> list[str]:
    """A rule's runs list bare ids, and a script's runs list rows."""
    template = parameters.get("data_mapping", {}).get("response_id", "{{item.response_id}}")
    return [
        each if isinstance(each, str) else str(mapping.resolve(template, each["item"]))
        for each in parameters["source"]["content"]
    ]


def _stored(service: Service, response_id: str) -> AgentCall:
    call = Traffic(service).response(response_id)
    if call and call.in_session:
        message = "The response belongs to a hosted agent's session, which is not accessible"
        raise Refusal(403, message, inner="session_not_accessible")
    if call is None or not call.stored:
        raise not_found(f"The response `{response_id}`")
    return call


def _response_row(call: AgentCall) -> Json:
    """As recorded: the answer is under flat keys, and there is no `response`."""
    query, definitions = _query(call), call.sample["tool_definitions"]
    context = {
        "ConversationHistory": call.messages,
        "ToolCallsAndResults": call.sample["tool_calls"],
        "ToolDefinitions": definitions,
    }
    return {
        "query": query,
        "last_query_text": query,
        "query_history_list": call.messages,
        "context": context,
        **{f"context.{name}": value for name, value in context.items()},
        "tool_definitions": definitions,
        "sample.output_text": call.sample["output_text"],
        "sample.output_items": call.sample["output_items"],
        "response_id": call.id,
        "conversation_id": call.conversation,
        "agent_name": call.agent,
        "agent_version": call.version,
        "agent_id": call.agent_id,
    }


def _traces(service: Service, wanted: Json, created: int) -> list[AgentCall]:
    if not service.faults.reads_traces:
        message = "The project's identity may not query Application Insights"
        raise Refusal(403, message, inner="InsufficientAccessError")
    # `created` is rounded down to the second.
    ingested = created + 1 - service.faults.ingestion_lag
    end = wanted.get("end_time", created + 1)
    start = wanted.get("start_time", end - wanted.get("lookback_hours", 1) * _HOUR)
    found = Traffic(service).traces(wanted.get("agent_name"), start, min(end, ingested))
    matching = [call for call in found if _matches(call, wanted)]
    # Trace ids are random, so the lowest of them are a fair sample.
    most = wanted.get("max_traces", _DEFAULT_MAX_TRACES)
    sampled = set(sorted(call.trace for call in matching)[:most])
    return [call for call in matching if call.trace in sampled]


def _matches(call: AgentCall, wanted: Json) -> bool:
    return (
        call.trace in wanted.get("trace_ids", [call.trace])
        and call.conversation in wanted.get("conversation_ids", [call.conversation])
        and call.agent_id == wanted.get("agent_id", call.agent_id)
        and call.version == wanted.get("agent_version", call.version)
    )


def _trace_rows(service: Service, call: AgentCall) -> list[Json]:
    """Return a row for each span of an agent. The answer to the user is the agent's own last."""
    if not service.faults.trace_steps:
        return [_span_row(service, call)]

    def span(text: str, calls: list[Json], **changes: Any) -> Json:
        sample = call.sample | Reply.of(text, tool_calls=calls).sample()
        sample["tool_definitions"] = call.sample["tool_definitions"]
        return _span_row(service, replace(call, sample=sample, **changes))

    return [
        *(span("I am looking into it.", [each]) for each in call.sample["tool_calls"]),
        span(call.sample["output_text"], []),
        span("Noted.", [], agent=f"{call.agent}-helper", version="7"),
    ]


def _span_row(service: Service, call: AgentCall) -> Json:
    row = {"trace_id": call.trace, "agent_id": call.agent_id, "conversation_id": call.conversation}
    tools = {name: call.sample[name] for name in ("tool_calls", "tool_definitions")}
    content = service.faults.trace_content
    if content == "none":
        return row | {"query": "", "response": "", "tool_calls": [], "tool_definitions": []}
    texts = {"query": _query(call), "response": call.sample["output_text"]}
    lists = {"query": call.messages, "response": call.sample["output_items"]}
    holds_more = {"query": len(call.messages) > 1, "response": tools["tool_calls"]}
    wanted = {"text": (), "messages": lists, "mixed": filter(holds_more.get, lists)}[content]
    return row | tools | texts | {column: lists[column] for column in wanted}


def _query(call: AgentCall) -> str:
    asked = [text_of(each["content"]) for each in call.messages if each["role"] == "user"]
    return (asked[-1] or "") if asked else ""
