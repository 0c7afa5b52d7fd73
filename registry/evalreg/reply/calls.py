"""Tool calls and their results: reading one, matching two lists, and finding one left unread."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from evalreg.definition import Json
from evalreg.reply.parts import Call, Part, Result, Unknown, first, named

RESULT_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "approval_request_id")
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
_ABOUT_ARGUMENTS = re.compile(r"(?i)arg(ument)?s?$|param|input|payload")
_CALL_KEY = re.compile(r"(?i)(tool|function)[_-]?(call|use|invocation)s?")
_CALL_TYPE = re.compile(r"(?i)([_-]call|(tool|function)[_-]?(call|use|invocation))(_?content)?$")
#: The keys that hold prose, in which JSON is only what was said or thought.
_PROSE = frozenset({"content", "text", "value", "thinking", "reasoning", "reasoning_content"})
_RESULT_DATA = frozenset({*_RESULT_KEYS, "content", "items", "response", "artifact", "Result"})


def read_call(given: Any) -> Call | Unknown:
    """Read a call of any form. One that is only a name is text."""
    if isinstance(given, str):
        return Call(given, None, given=given)
    if not isinstance(given, dict):
        return Unknown("a call that is no object")
    call = given["tool_call"] if isinstance(given.get("tool_call"), dict) else given
    keys = (*_INNER_KEYS, str(call.get("type")))
    inner = next((call[key] for key in keys if isinstance(call.get(key), dict)), call)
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
    elif key := next((k for k, v in others.items() if _may_be_arguments(k, v)), None):
        return Unknown(f"a call whose arguments may be under {named(key)}")
    call_id = first(call, "approval_request_id", *RESULT_ID_KEYS, "id")
    return Call(name, as_arguments(arguments), None if call_id is None else str(call_id), given)


def with_result(given: Any) -> list[Part]:
    """Read a call, and then its result if it carries one, as a hosted tool's does."""
    call = read_call(given)
    result = first(given, *_RESULT_KEYS, "error") if isinstance(given, dict) else None
    if isinstance(call, Unknown) or result is None:
        return [call]
    return [call, Result(result, call.id, given)]


def awaiting_approval(given: Any) -> Call | Unknown:
    """Read a call that the agent asks a person to approve."""
    call = read_call(given)
    return replace(call, waits=True) if isinstance(call, Call) else call


def read_result(given: Json) -> Result:
    """Read a tool's result. Foundry keeps it under the key that its type names."""
    value = first(given, str(given.get("type")), *_RESULT_KEYS, "content", "response", "error")
    if value is None:
        value = _own_fields(given) or ""
    return Result(value, first(given, *RESULT_ID_KEYS, "id"), given)


def as_arguments(given: Any) -> Json | None:
    """Return arguments as an object. A model can write some that are no JSON: those stay seen."""
    if isinstance(given, str):
        parsed = _parsed(given or "{}")
        return parsed if isinstance(parsed, dict) else {"input": given}
    return given if isinstance(given, dict | None) else {"input": given}


def missing_from(known: Sequence[Call], calls: Iterable[Call]) -> list[Call]:
    """Return those of `calls` that `known` lacks. A call that is made twice counts twice."""
    unmatched, missing = list(known), []
    for call in calls:
        for place, other in enumerate(unmatched):
            if _repeats(call, other) or _repeats(other, call):
                del unmatched[place]
                break
        else:
            missing.append(call)
    return missing


def unread_call(value: Any, parts: Sequence[Part], key: str = "content") -> Unknown | None:
    """Return where `value` holds something shaped like a call that its `parts` do not show.

    It knows no form, so it also finds what a form's reader has overlooked.
    """
    calls = [part for part in parts if type(part) is Call]
    read = {id(call.given) for call in calls}
    results = {id(part.given) for part in parts if type(part) is Result}
    for holder, found in _call_shapes(value, key, results):
        if id(found) not in read:
            call = read_call(found)
            if isinstance(call, Unknown) or not any(_repeats(call, each) for each in calls):
                return Unknown(f"calls under {named(holder)}")
    return None


def _call_shapes(value: Any, key: str, results: set[int]) -> Iterator[tuple[str, Any]]:
    """Yield each thing that looks like a call, with its key. Arguments and results are data."""
    if isinstance(value, list):
        for each in value:
            yield from _call_shapes(each, key, results)
    elif isinstance(value, dict):
        data = _RESULT_DATA | {str(value.get("type"))} if id(value) in results else frozenset()
        if value and (_CALL_KEY.fullmatch(key) or _looks_like_call(value)):
            yield key, value
            data |= {*_ARGUMENT_KEYS}
        for name, each in value.items():
            if each and name not in data and not (name in _PROSE and type(each) is str):
                yield from _call_shapes(each, name, results)
    elif isinstance(value, str) and key not in _PROSE:
        if value.lstrip().startswith(("[", "{")) and (parsed := _parsed(value)) is not None:
            yield from _call_shapes(parsed, key, results)
        elif _CALL_KEY.fullmatch(key) and value not in ("auto", "none"):
            yield key, value


def _looks_like_call(value: Json) -> bool:
    if isinstance(kind := value.get("type"), str) and _CALL_TYPE.search(kind):
        return True
    fields = {key.lower(): each for key, each in value.items()}
    if not _name_in(value) and not _name_in(fields):
        return False
    schema = fields.get("parameters")
    if "description" in fields or (isinstance(schema, dict) and "properties" in schema):
        # A tool's definition has `parameters` too.
        fields.pop("parameters", None)
    return not fields.keys().isdisjoint((*_ARGUMENT_KEYS, "params", "toolinput"))


def _repeats(call: Call, other: Call) -> bool:
    """Whether `call` says nothing that `other` does not."""
    same = call.arguments is None or call.arguments == (other.arguments or {})
    return call.name == other.name and same


def _name_in(call: Json) -> str | None:
    return next((call[key] for key in _NAME_KEYS if call.get(key) and type(call[key]) is str), None)


def _own_fields(given: Json) -> Json:
    return {
        key: value
        for key, value in given.items()
        if value is not None and key not in _ENVELOPE and key not in _INNER_KEYS
    }


def _may_be_arguments(key: str, value: Any) -> bool:
    is_data = isinstance(value, dict | list) or str(value).startswith("{")
    return bool(value) and (is_data or _ABOUT_ARGUMENTS.search(key) is not None)


def _parsed(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return None
