"""Tool calls and their results: reading one, matching two lists, and finding one left unread."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.files import MAX_DEPTH, is_too_deep
from evalreg.reply.parts import Call, Part, ToolResult, Unknown, first, named

RESULT_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "approval_request_id")
_CALL_ID_KEYS = ("approval_request_id", *RESULT_ID_KEYS, "id")
_NAME_KEYS = ("name", "function", "tool", "tool_name", "toolName", "function_name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "action", "tool_input")
_RESULT_KEYS = ("tool_result", "function_call_output", "output", "result", "results", "outputs")
#: OpenAI's chat form puts a call's name and arguments under the kind of its tool.
_INNER_KEYS = ("function", "custom")
#: What frameworks keep beside a call or a result, and is neither.
_ENVELOPE = frozenset(
    {*RESULT_ID_KEYS, *_NAME_KEYS, *_RESULT_KEYS, "type", "id", "status", "error", "caller"}
    | {"metadata", "additional_properties", "provider_details", "extras", "extra_content"}
)
#: The keys of plain extras. Beside a call with no arguments, any other key may be one of them.
_EXTRA = re.compile(
    r"(?i)time|_at$|_ms$|seconds|duration|latency|index|step|_?id$|server|namespace|kind|hosted"
    r"|provider|success|^ok$|async"
)
_CALL_KEY = re.compile(r"(?i)(tool|function)[_-]?(call|use|invocation)s?")
_CALL_TYPE = re.compile(r"(?i)([_-]call|(tool|function)[_-]?(call|use|invocation))(_?content)?$")
#: The keys that hold prose, in which JSON is only what was said or thought.
_PROSE = frozenset({"content", "text", "value", "thinking", "reasoning", "reasoning_content"})
_ANY_ARGUMENT_KEYS = frozenset({*_ARGUMENT_KEYS, "params", "toolinput"}) - {"action"}
_TOOL_KEYS = ("tool", "tool_name", "toolname")
#: An object with none of these keys, in any letter case, is a call only by its type or its place.
_TELLING_KEYS = _ANY_ARGUMENT_KEYS.union(_TOOL_KEYS)
#: What stands under these keys of a call or a result is data, whatever it looks like.
_NO_DATA, _CALL_DATA = frozenset[str](), frozenset({*_ARGUMENT_KEYS, "Arguments"})
_RESULT_DATA = frozenset({*_RESULT_KEYS, "content", "items", "response", "Result"})


def read_call(given: Any) -> Call | Unknown:
    """Read a call of any form. One that is only a name is text."""
    if isinstance(given, str):
        return Call(given, None, given=given)
    if not isinstance(given, dict):
        return Unknown("a call that is no object")
    call = given["tool_call"] if isinstance(given.get("tool_call"), dict) else given
    inner = _inner_of(call)
    name, arguments = _name_in(inner) or _name_in(call), first(inner, *_ARGUMENT_KEYS)
    if arguments is None:
        arguments = first(call, *_ARGUMENT_KEYS)
    if arguments is None and inner is not call and call.keys().isdisjoint(_INNER_KEYS):
        # A server's tool keeps its own fields under the key that its type names.
        arguments = _own_fields(inner) if call.get("name") else None
    others = {} if arguments is not None else _own_fields(call | inner)
    if name is None:
        kind = str(call.get("type") or "tool_call")
        if kind in (*_INNER_KEYS, "tool_call", "function_call", "tool_use"):
            fields = _own_fields(call | inner)
            if any(key not in _ARGUMENT_KEYS for key in fields):
                return Unknown("a call whose name was not found")
        # A hosted tool has its type for a name, and its own fields for arguments.
        name, arguments = kind.removesuffix("_call"), others or arguments
    elif others and (key := next((k for k in others if _may_be_arguments(k, others[k])), None)):
        return Unknown(f"a call whose arguments may be under {named(key)}")
    call_id = first(call, *_CALL_ID_KEYS)
    return call_of(name, arguments, None if call_id is None else str(call_id), given)


def call_of(name: str, arguments: Any, call_id: str | None, given: Json) -> Call | Unknown:
    """Return a call with its arguments as an object. Any that are no JSON stand under `input`."""
    if isinstance(text := arguments, str):
        parsed = _parsed(text or "{}")
        if text.count("[") + text.count("{") > MAX_DEPTH and is_too_deep(parsed):
            return Unknown(f"a call whose arguments are nested deeper than {MAX_DEPTH} levels")
        arguments = parsed if isinstance(parsed, dict) else text
    is_object = arguments is None or isinstance(arguments, dict)
    return Call(name, arguments if is_object else {"input": arguments}, call_id, given)


def with_result(given: Any) -> list[Part]:
    """Read a call, and then its result if it carries one, as a hosted tool's does."""
    call = read_call(given)
    result = first(given, *_RESULT_KEYS, "error") if isinstance(given, dict) else None
    if isinstance(call, Unknown) or result is None:
        return [call]
    return [call, ToolResult(result, call.id, given)]


def awaiting_approval(given: Any) -> Call | Unknown:
    """Read a call that the agent asks a person to approve."""
    call = read_call(given)
    return replace(call, waits=True) if isinstance(call, Call) else call


def read_result(given: Json) -> ToolResult:
    """Read a tool's result. Foundry keeps it under the key that its type names."""
    value = first(given, str(given.get("type")), *_RESULT_KEYS, "content", "response", "error")
    if value is None:
        value = _own_fields(given) or ""
    return ToolResult(value, first(given, *RESULT_ID_KEYS, "id"), given)


def missing_from(known: Sequence[Call], calls: Iterable[Call]) -> list[Call]:
    """Return those of `calls` that `known` lacks. A call that is made twice counts twice."""
    unmatched, missing = list(known), []
    for call in calls:
        for place, other in enumerate(unmatched):
            if call is other or _repeats(call, other) or _repeats(other, call):
                del unmatched[place]
                break
        else:
            missing.append(call)
    return missing


def unread_call(value: Any, parts: Sequence[Part], key: str = "content") -> Unknown | None:
    """Return where `value` holds something shaped like a call that its `parts` do not show.

    It knows no form, so it also finds what a form's reader has overlooked.
    """
    read = {id(part.given): part for part in parts if isinstance(part, (Call, ToolResult))}
    shapes: list[tuple[str, Any]] = []
    try:
        _add_call_shapes(value, key, read, shapes)
    except RecursionError:
        return Unknown("JSON text that is nested too deeply")
    for holder, found in shapes:
        call, calls = read_call(found), (part for part in parts if type(part) is Call)
        if isinstance(call, Unknown) or not any(_repeats(call, each) for each in calls):
            return Unknown(f"calls under {named(holder)}")
    return None


def _add_call_shapes(
    value: Any, key: str, read: Mapping[int, Part], shapes: list[tuple[str, Any]]
) -> None:
    """Add each thing that looks like a call and was not `read`, with the key that it is under."""
    if type(value) is dict:
        part, data = read.get(id(value)), _NO_DATA
        if type(part) is ToolResult:
            data = _RESULT_DATA | {str(value.get("type"))}
        if type(part) is Call or (value and _looks_like_call(value, key)):
            if part is None:
                shapes.append((key, value))
            data = data | _CALL_DATA if data else _CALL_DATA
        for name, each in value.items():
            if not each or name in data or (type(each) is str and not _may_hold_call(each, name)):
                continue
            if not (part and name == "function" and _is_function(each)):
                _add_call_shapes(each, name, read, shapes)
    elif type(value) is list:
        for each in value:
            _add_call_shapes(each, key, read, shapes)
    elif type(value) is str and _may_hold_call(value, key):
        if (parsed := _parsed(value)) is not None:
            _add_call_shapes(parsed, key, read, shapes)
        elif _is_call_key(key) and value not in ("auto", "none"):
            shapes.append((key, value))


def _may_hold_call(text: str, key: str) -> bool:
    return key not in _PROSE and (text.lstrip()[:1] in ("[", "{") or _is_call_key(key))


def _is_function(value: Any) -> bool:
    return type(value) is dict and value.keys() <= {"name", "arguments"}


@lru_cache(maxsize=1024)
def _is_call_key(key: str) -> bool:
    return _CALL_KEY.fullmatch(key) is not None


@lru_cache(maxsize=1024)
def _is_call_type(kind: str) -> bool:
    return _CALL_TYPE.search(kind) is not None


def _looks_like_call(value: Json, key: str) -> bool:
    kind = value.get("type")
    if _is_call_key(key) or (type(kind) is str and _is_call_type(kind)):
        return True
    if _TELLING_KEYS.isdisjoint(map(str.lower, value)):
        return False
    fields = {name.lower(): each for name, each in value.items()}
    if type(first(fields, *_TOOL_KEYS)) is str:
        return True
    has_name = _name_in(value) or _name_in(fields) or fields.get("functionname")
    if fields.keys().isdisjoint(_ANY_ARGUMENT_KEYS) or not has_name:
        return False
    schema = fields.get("parameters")
    if "description" in fields or (isinstance(schema, dict) and "properties" in schema):
        # A tool's definition has `parameters` too.
        fields.pop("parameters", None)
    return not fields.keys().isdisjoint(_ANY_ARGUMENT_KEYS)


def _repeats(call: Call, other: Call) -> bool:
    """Whether `call` says nothing that `other` does not."""
    same = call.arguments is None or call.arguments == (other.arguments or {})
    return call.name == other.name and same


def _inner_of(call: Json) -> Json:
    """Return the object that holds a call's name and arguments, which may be the call itself."""
    for key in (*_INNER_KEYS, str(call.get("type"))):
        if isinstance(inner := call.get(key), dict):
            return inner
    return call


def _name_in(call: Json) -> str | None:
    for key in _NAME_KEYS:
        if type(name := call.get(key)) is str and name:
            return name
    return None


def _own_fields(given: Json) -> Json:
    return {
        key: value
        for key, value in given.items()
        if value is not None and key not in _ENVELOPE and key not in _INNER_KEYS
    }


def _may_be_arguments(key: str, value: Any) -> bool:
    return value not in ("", [], {}) and (isinstance(value, dict | list) or not _EXTRA.search(key))


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
