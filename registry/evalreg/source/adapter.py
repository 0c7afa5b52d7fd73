"""The fixed text and names of each bundle format. They are in every digest: never change them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from evalreg.foundation.definition import Json
from evalreg.kinds.code import BUNDLE_HEADER

HEADER = BUNDLE_HEADER

PREFIX = "_evalreg_"
#: What the author's `grade` is called, since the adapter takes its name.
AUTHORS_GRADE = f"{PREFIX}grade"
#: Assigned to where a `__future__` import stood, since those must come first.
FUTURE = f"{PREFIX}future"
#: Starts each line of an `if __name__ == "__main__":` block, which the service must not run.
NOT_RUN = "#evalreg:main "

_ADAPTER_1 = """\
# evalreg: adapter. The service delivers a reply in one of four places; this fills the others.
def grade(sample, item):
    sample, item = {**sample} if sample else {}, {**item}
    given = item.get("sample")
    reply = {**given} if isinstance(given, dict) else {}
    for field, dotted, column in (
        ("output_text", "sample.output_text", "response"),
        ("output_items", "sample.output_items", "output_items"),
        ("tool_calls", "sample.tool_calls", "tool_calls"),
        ("tool_definitions", "sample.tool_definitions", "tool_definitions"),
    ):
        if field in reply or dotted in item or field in sample or column in item:
            places = reply.get(field), item.get(dotted), sample.get(field), item.get(column)
            for value in places:
                if value is not None:
                    if places[0] is None:
                        reply[field] = value
                    if places[1] is None:
                        item[dotted] = value
                    if places[2] is None:
                        sample[field] = value
                    if places[3] is None:
                        item[column] = value
                    break
    if reply and (given is None or isinstance(given, dict)):
        item["sample"] = reply
    score = _evalreg_grade(sample, item)
    if score is True or score is False or getattr(score, "dtype", None) == "bool":
        return 1.0 if score else 0.0
    return score
"""

_ADAPTER_2 = """\
# evalreg: adapter. The service delivers a reply in one of four places, as text or as messages.
# This gives the text, the messages and the tool calls in all four.
def _evalreg_is_messages(value):
    return isinstance(value, list) and any(
        each.get("role") in ("user", "assistant", "tool") or f"{each.get('type')}".endswith("_call")
        for each in value
        if isinstance(each, dict)
    )


def _evalreg_first(holder, keys):
    for key in keys:
        if holder.get(key) is not None:
            return holder[key]
    return None


def _evalreg_call(call, number):
    import json

    call = call if isinstance(call, dict) else {"name": call}
    inner = _evalreg_first(call, ("tool_call", "function_call", "openapi_call"))
    call = {**call, **inner} if isinstance(inner, dict) else call
    call = {**call, **call["function"]} if isinstance(call.get("function"), dict) else call
    given = _evalreg_first(call, ("arguments", "args", "input", "parameters", "action"))
    arguments = given
    if isinstance(given, str):
        try:
            arguments = json.loads(given or "{}")
        except ValueError:
            pass
    if not isinstance(arguments, dict):
        arguments = {} if given is None else {"input": given}
    return {
        "type": "tool_call",
        "tool_call_id": _evalreg_first(call, ("tool_call_id", "call_id", "id")) or f"call_{number}",
        "name": call.get("name") or f"{call.get('type', 'tool')}".removesuffix("_call"),
        "arguments": arguments,
    }


def _evalreg_read(messages, needs_text):
    said, calls = [], []
    for message in messages:
        if not isinstance(message, dict):
            raise ValueError("the reply holds a message that is no object")
        if message.get("role") in ("user", "tool", "system", "developer"):
            continue
        parts = [message]
        if message.get("role") == "assistant":
            parts = message.get("content") or message.get("parts") or message.get("refusal")
            parts = parts or (message.get("audio") or {}).get("transcript") or []
            parts = [*parts] if isinstance(parts, list) else [parts]
            beside = [*(message.get("tool_calls") or ()), message.get("function_call")]
            parts += [{**call, "type": "tool_call"} for call in beside if call]
        said.append("")
        for part in parts:
            part = part if isinstance(part, dict) else {"type": "text", "text": part}
            kind = f"{part.get('type')}"
            words = _evalreg_first(part, ("text", "refusal", "content"))
            words = words.get("value") if isinstance(words, dict) else words
            if kind in ("text", "input_text", "output_text", "refusal") and isinstance(words, str):
                said[-1] += words
                continue
            if kind.endswith(("reasoning", "thinking")):
                continue
            said.append("")
            if kind.endswith(("_call", "tool_use", "_approval_request")):
                call = _evalreg_call(part, len(calls) + 1)
                if not part.get("id") or call not in calls:
                    calls.append(call)
            elif kind.endswith(("_result", "_output", "_response", "_list_tools")):
                continue
            elif kind.endswith(("image", "image_url", "file")):
                continue
            elif needs_text or any(
                word in f"{part}".lower() for word in ("call", "tool", "function", "arguments")
            ):
                raise ValueError(f"the reply holds a part of the unknown type `{kind}`")
    return "\\n\\n".join(text for text in said if text), calls


def _evalreg_without(calls, known):
    names, rest = [_evalreg_call(call, 0)["name"] for call in known], []
    for call in calls:
        name = _evalreg_call(call, 0)["name"]
        if name in names:
            names.remove(name)
        else:
            rest.append(call)
    return rest


def _evalreg_is_readable(call):
    return not isinstance(call, dict) or (
        "name" in call and isinstance(call.get("arguments", {}), dict)
    )


def _evalreg_completed(text, items, given):
    made = []
    if _evalreg_is_messages(text):
        items = text if items is None else items
        text, made = _evalreg_read(text, True)
    if _evalreg_is_messages(items):
        said, in_items = _evalreg_read(items, text is None)
        text, made = said if text is None else text, made + _evalreg_without(in_items, made)
    if not isinstance(given or [], list) or (given is None and not isinstance(text, str)):
        return text, items, given
    calls = [
        call if _evalreg_is_readable(call) else {**call, **_evalreg_call(call, number)}
        for number, call in enumerate(given or (), 1)
    ]
    if items is None:
        parts = [_evalreg_call(call, number) for number, call in enumerate(calls, 1)]
        if isinstance(text, str) and (text or not parts):
            parts.append({"type": "output_text", "text": text})
        items = [{"role": "assistant", "content": [part]} for part in parts]
    return text, items, calls + _evalreg_without(made, calls)


def _evalreg_question(messages):
    asked = [each for each in messages if isinstance(each, dict) and each.get("role") == "user"]
    content = (asked[-1].get("content") or asked[-1].get("parts") or "") if asked else ""
    if not isinstance(content, list):
        return content
    texts = [
        _evalreg_first(part, ("text", "content")) if isinstance(part, dict) else part
        for part in content
    ]
    return "\\n".join(text for text in texts if isinstance(text, str))


def grade(sample, item):
    sample, item = {**sample} if sample else {}, {**item}
    given = item.get("sample")
    reply = {**given} if isinstance(given, dict) else {}
    fields = (
        ("output_text", "sample.output_text", "response"),
        ("output_items", "sample.output_items", "output_items"),
        ("tool_calls", "sample.tool_calls", "tool_calls"),
        ("tool_definitions", "sample.tool_definitions", "tool_definitions"),
    )
    places, found = [], []
    for field, dotted, column in fields:
        places.append(((reply, field), (item, dotted), (sample, field), (item, column)))
        values = [holder[key] for holder, key in places[-1] if holder.get(key) is not None]
        found.append(values[0] if values else None)
    completed = [*_evalreg_completed(found[0], found[1], found[2]), found[3]]
    for index, value in enumerate(completed):
        for holder, key in places[index] if value is not None else ():
            held = holder.get(key)
            if held is None or held == found[index]:
                holder[key] = value
            elif index == 0 and _evalreg_is_messages(held):
                holder[key] = _evalreg_read(held, True)[0]
    if reply and (given is None or isinstance(given, dict)):
        item["sample"] = reply
    if _evalreg_is_messages(item.get("query")):
        item["query_messages"], item["query"] = item["query"], _evalreg_question(item["query"])
    score = _evalreg_grade(sample, item)
    if score is True or score is False or getattr(score, "dtype", None) == "bool":
        return 1.0 if score else 0.0
    return score
"""


@dataclass(frozen=True)
class BundleFormat:
    """One bundle format: its adapter, and the built-ins that an author's names must not hide."""

    number: int
    adapter: str
    builtins: tuple[str, ...]

    @property
    def header(self) -> str:
        return (
            f"{HEADER}{self.number}. Generated from an evaluator's folder: edit that, not this.\n"
        )


_BUILTINS_1 = ("dict", "getattr", "isinstance")
FORMATS = {
    1: BundleFormat(1, _ADAPTER_1, _BUILTINS_1),
    2: BundleFormat(
        2, _ADAPTER_2, (*_BUILTINS_1, "ValueError", "any", "enumerate", "len", "list", "str")
    ),
}
#: The first format whose code gets text, however the answer arrives.
TEXT_FORMAT = 2


def format_of(code_text: str) -> int | None:
    """Return the format of a bundle, and None for any other code."""
    return next((n for n, each in FORMATS.items() if code_text.startswith(each.header)), None)


def stand_in(module: str) -> str:
    """Return the name of the object that other files import a helper's names from."""
    return f"{PREFIX}file_{module.replace('.', '__')}"


def renamed_grade(module: str) -> str:
    """Return what a file's own `grade` is called in the bundle."""
    return AUTHORS_GRADE if module == "grade" else f"{AUTHORS_GRADE}_{module.replace('.', '__')}"


@cache
def adapting(number: int) -> Callable[[Json], Json]:
    """Return a function that gives the item which a format's adapter hands to the author's code."""
    names: Json = {AUTHORS_GRADE: lambda sample, item: item}
    exec(FORMATS[number].adapter, names)
    return partial(names["grade"], {})
