"""Reading what a target returned: text, messages, a dict of parts, or a framework's own result."""

import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.json_values import as_text
from evalreg.foundation.privacy import masked
from evalreg.foundation.text import shorten
from evalreg.reply import forms, messages
from evalreg.reply.calls import unread_call
from evalreg.reply.endings import require_finished, require_no_failure, tokens_in
from evalreg.reply.model import Reply, refuse_unread_calls
from evalreg.reply.parts import (
    Message,
    UnfinishedReplyError,
    UnreadableReplyError,
    first,
    listed,
    named,
)
from evalreg.reply.places import (
    ANSWER,
    CALLS,
    CALLS_UNSEEN,
    CONTEXT,
    FINAL_OUTPUTS,
    GIVEN,
    ITEMS,
    TEXT,
    TOOLS,
)
from evalreg.reply.reading import read_messages

#: The keys under which a function may return its words, and its messages.
_TEXT_KEYS = (TEXT, "content", ANSWER)
_ITEM_KEYS = (ITEMS, "outputs", "output", "messages", ANSWER)
#: The key under which it may put a framework's result, to give other parts beside it.
_RESULT = "result"
#: The keys under which a graph's state may keep an answer apart from its messages.
_OWN_ANSWER = re.compile(
    r"(?i)(final_?)?(answer|reply|response|output|result|generation)|final(_?(text|message|report))?"
)
_MESSAGE_KEYS = ("role", "content", CALLS, "function_call")
_PART_KEYS = frozenset(
    {*_TEXT_KEYS, *_ITEM_KEYS, *FINAL_OUTPUTS, CALLS, CONTEXT, TOOLS, "message", "choices"}
)


def read_return(returned: Any, asked: Sequence[Json] = ()) -> Reply:
    """Read the reply to the messages `asked`. Raises `UnreadableReplyError` if there is none."""
    words = map(returned.get, _TEXT_KEYS) if isinstance(returned, dict) else [returned]
    if bytes in map(type, words):
        raise UnreadableReplyError("the target's answer is `bytes`: decode it, or parse its JSON")
    value = _fields_as_data(returned) if isinstance(returned, dict) else as_data(returned)
    if isinstance(value, str):
        return Reply.of(value)
    if messages.is_conversation(value):
        if reply := _from_parts({"messages": value}, asked):
            return reply
        raise UnreadableReplyError("the target's messages end with no answer to the user")
    if isinstance(value, dict) and (reply := _from_object(value, asked)):
        return reply
    raise UnreadableReplyError(
        f"the target returned {shorten(masked(repr(returned)), 200)}, and not text, messages, a"
        " framework's result, or a dict with `output_text`, `output_items` or `tool_calls`"
    )


def as_data(value: Any) -> Any:
    """Return a copy as plain data, with the objects of SDKs and frameworks turned into theirs."""
    if isinstance(value, list):
        # A framework's result may be a list too, which orjson would not ask about.
        value = forms.read("data", value) or value
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    try:
        return orjson.loads(orjson.dumps(value, _plain, options | orjson.OPT_PASSTHROUGH_DATACLASS))
    except orjson.JSONEncodeError as error:
        cause = f"{error} ({error.__cause__})" if str(error.__cause__ or "") else error
        raise UnreadableReplyError(f"the target's reply is not JSON data: {cause}") from None


def _plain(value: Any) -> Any:
    if (data := forms.read("data", value)) is not None:
        return data
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, bytes):
        # Such as a picture, or the signature of a thought.
        return f"[{len(value)} bytes]"
    if isinstance(value, timedelta | Decimal):
        return value.total_seconds() if isinstance(value, timedelta) else str(value)
    if is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in fields(value) if not f.name.startswith("_")}
    for method in ("model_dump", "as_dict", "to_dict"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError


def _fields_as_data(returned: dict[Any, Any]) -> Json:
    """Return a function's dict as plain data. A field of its own that is no data is left out.

    Otherwise an HTTP response that it kept for debugging would cost the answer.
    """
    kept = {}
    for key, value in returned.items():
        try:
            kept[str(key)] = as_data(value)
        except UnreadableReplyError:
            if key in _PART_KEYS:
                raise
            if unread_call(_outline(value), (), str(key)):
                raise UnreadableReplyError(
                    f"the reply's {named(key)} looks like calls, and is not JSON data"
                ) from None
    return kept


def _outline(value: Any, depth: int = 6) -> Any:
    """Return what is plain data near the top of a value, in which an object is its attributes."""
    if isinstance(value, str | int | float):
        return value
    if not depth:
        return None
    if isinstance(value, list | tuple):
        return [_outline(each, depth - 1) for each in value]
    if isinstance(value, dict):
        return {str(key): _outline(each, depth - 1) for key, each in value.items()}
    own = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return _outline(own, min(depth, 2)) if own else None


def _from_object(value: Json, asked: Sequence[Json]) -> Reply | None:
    whole, beside = value, {key: value[key] for key in (CALLS, CONTEXT, TOOLS) if key in value}
    inner = value.get(_RESULT)
    if isinstance(inner, dict) and (forms.read("reply", inner) or "messages" in inner):
        beside = {key: each for key, each in value.items() if key != _RESULT}
        whole = inner
    elif isinstance(value.get("message"), dict):
        value = {**value, "message": {"role": "assistant"} | value["message"]}
        return _from_frame({"step": [value["message"]]}, value, beside, asked)
    elif messages.role_of(value) == "assistant":
        own = {k: v for k, v in value.items() if v is not None and k not in _MESSAGE_KEYS}
        return _from_frame(
            {"step": [value]}, value, own if "content" in value and "role" in value else {}, asked
        )
    if frame := forms.read("reply", whole):
        return _from_frame(frame, whole, beside, asked)
    return _from_parts(whole if whole is value else whole | beside, asked)


def _from_frame(frame: Json, whole: Json, beside: Json, asked: Sequence[Json]) -> Reply:
    """Read what a form's reader made of the `whole` value, with the parts `beside` it."""
    if failure := frame.get("failure"):
        raise UnfinishedReplyError(f"the reply {failure}")
    require_finished(frame)
    require_finished(whole)
    accounts = [_steps(_read(listed(frame.get("step"))), asked)] if "step" in frame else []
    lists = {key: whole[key] for key in ("messages", ITEMS, *FINAL_OUTPUTS) if key in whole}
    if earlier := _earlier_pass(whole, asked):
        lists["messages"] = [*earlier, *listed(whole.get("messages"))]
    # A function that lists calls beside the result answers for those that it lacks.
    unseen = whole.get(CALLS_UNSEEN) or frame.get(CALLS_UNSEEN)
    mark = {CALLS_UNSEEN: unseen} if unseen and CALLS not in beside else {}
    reply = _from_parts(lists | beside | mark, asked, accounts, is_whole=not frame.get("is_step"))
    if reply is None:
        raise UnfinishedReplyError("the reply is empty")
    # What was read as a message has been searched, and may hold the calls of earlier turns.
    read = set(map(id, listed(frame.get("step"))))
    if id(whole) not in read:
        others = {key: each for key, each in whole.items() if key not in (*lists, GIVEN)}
        refuse_unread_calls(_without(others, read), reply)
    if accounts and not lists and CALLS not in beside:
        reply = _as_step(reply)
    # A run counts only its own tokens, and not those of an earlier pass.
    own = () if earlier else (tokens_in(frame), tokens_in(whole))
    counts = (tokens_in(beside), *own, reply.tokens)
    return replace(reply, tokens=next((each for each in counts if each is not None), None))


def _earlier_pass(result: Json, asked: Sequence[Json]) -> list[Any]:
    """Return the messages since the question that a run was given, if they hold any work on it."""
    if not (given := read_messages(listed(result.get(GIVEN)))):
        return []
    own = read_messages(listed(result.get("messages")))
    since = given[_start_of_turn(read_messages(asked), given + own) :]
    # A handoff may rewrite what its run was given as a summary in the assistant's role.
    is_answered = any(each.is_answer for each in since) and since[0].role == "user"
    if not (is_answered or messages.has_tools(since) or any(not each.role for each in since)):
        return []
    return list({id(each.item): each.item for each in since}.values())


def _as_step(reply: Reply) -> Reply:
    """The last step of a loop is like its text: it does not tell what the others did."""
    return replace(reply, tool_calls=reply.tool_calls or None, is_step=True)


def _without(value: Any, read: set[int]) -> Any:
    if id(value) in read:
        return None
    if isinstance(value, dict):
        return {key: _without(each, read) for key, each in value.items()}
    return [_without(each, read) for each in value] if isinstance(value, list) else value


def _from_parts(
    value: Json,
    asked: Sequence[Json],
    known: Sequence[list[Message]] = (),
    *,
    is_whole: bool = False,
) -> Reply | None:
    """Read a dict of parts, after any accounts of its steps that are `known`.

    Messages are a whole turn only if they have its question, or are from a result that `is_whole`.
    """
    require_finished(value)
    rest, accounts = dict(value), list(known)
    text = next((rest.pop(key) for key in _TEXT_KEYS if isinstance(rest.get(key), str)), None)
    if text is None and (final := first(rest, *FINAL_OUTPUTS)) is not None:
        text = as_text(final)
    if isinstance(rest.get("content"), list):
        accounts.append(_steps(_read([{"role": "assistant", "content": rest.pop("content")}]), ()))
    if ITEMS in rest:
        if not isinstance(items := rest.pop(ITEMS) or [], list):
            raise UnreadableReplyError(f"the target's `{ITEMS}` is no list of messages")
        accounts.append(_read(items))
    turns = [key for key in _ITEM_KEYS if messages.is_conversation(rest.get(key))]
    has_answer = bool(accounts and accounts[0])
    unseen = next(filter(None, map(messages.calls_unseen, accounts)), None)
    for key in turns:
        # A transcript beside the answer stays a field too.
        read = _read(rest[key] if accounts else rest.pop(key))
        has_answer = has_answer if accounts else bool(messages.last_answer(read))
        accounts.append(_steps(read, asked))
        is_whole = is_whole or any(each.role == "user" for each in read)
        unseen = unseen or messages.calls_unseen(read) or messages.calls_unseen(accounts[-1])
    if unseen and CALLS not in value:
        rest[CALLS_UNSEEN] = unseen
    calls = rest.pop(CALLS, None)
    if calls and not isinstance(calls, list | dict):
        raise UnreadableReplyError(f"the target's `{CALLS}` is no list of calls")
    if text is None and not calls and not has_answer:
        return None
    reply = Reply.of_steps(text, accounts, listed(calls) if CALLS in value else None, rest)
    if turns and not is_whole and value.keys().isdisjoint((CALLS, ITEMS)):
        reply = _as_step(reply)
    if turns and text is None:
        _refuse_other_answer(rest, reply)
    if not reply.text.strip():
        require_no_failure(value)
    refuse_unread_calls({key: each for key, each in rest.items() if key not in turns}, reply)
    tokens = tokens_in(value)
    return replace(reply, tokens=_tokens_of(accounts) if tokens is None else tokens)


def _refuse_other_answer(state: Json, reply: Reply) -> None:
    """Raise `UnreadableReplyError` if a state has an answer that its messages do not end with."""
    said = (reply.text.strip(), (messages.said_last(reply.items[-1:]) or "").strip())
    for key, value in state.items():
        if not (value and _OWN_ANSWER.fullmatch(key)) or isinstance(value, bool):
            continue
        # An object under a vaguer name, such as `result`, is more often a tool's or a server's.
        if isinstance(value, str) or re.search("(?i)answer|final", key):
            words = messages.said_last(listed(value)) or as_text(value)
            if words.strip() not in said:
                raise UnreadableReplyError(
                    f"the reply has two answers, in {named(key)} and in its messages: name the one"
                    f' that the user gets, as in `{{"{_RESULT}": state, "{TEXT}": answer}}`'
                )


def _read(items: list[Any]) -> list[Message]:
    return messages.accounted(read_messages(items), "the target's reply")


def _steps(read: list[Message], asked: Sequence[Json]) -> list[Message]:
    """Return a target's last answer, after the calls and results that its turn had before that.

    An agent may prompt itself in the user's role, as with "Observation: …" or "Mend your JSON".
    What it said before such a prompt is a draft, but what it did is done.
    """
    answer = messages.last_answer(read)
    turn = [each for each in read[_start_of_turn(read_messages(asked), read) :] if each.is_answer]
    return messages.without_words(turn[: len(turn) - len(answer)]) + answer


def _start_of_turn(asked: list[Message], given: list[Message]) -> int:
    """Return the question's place among the messages that a target gave back.

    In doubt it is the earlier place, since a later one could leave a call out.
    """
    questions = [each.words or "" for each in asked if each.role == "user"] or [""]
    prompts = {n: each.words or "" for n, each in enumerate(given) if each.role == "user"}
    question, echoed = questions[-1], [each.item for each in asked]
    opening = [each for each in given[: min(prompts, default=None)] if each.item not in echoed]
    if not prompts or (any(e.is_answer for e in opening) and len(questions) == 1):
        # It gave back only what it added.
        return 0
    places, earlier = [n for n in prompts if prompts[n] == question], questions.count(question)
    if not places:
        if any(each.is_answer for each in opening):
            return 0
        # It may have put the question into a prompt of its own.
        places = [n for n in prompts if question in prompts[n]]
        earlier = sum(question in each for each in questions)
    if not places:
        # It reworded the question, which is then the first prompt that is no earlier one.
        new = (n for n in prompts if not any(each in prompts[n] for each in questions[:-1]))
        return next(new, min(prompts))
    return places[earlier - 1] if len(places) >= earlier else places[0]


def _tokens_of(accounts: list[list[Message]]) -> int | None:
    """Return the tokens of all the steps, if each tells them. A sum of some would be too low."""
    said = (each for each in (accounts[0] if accounts else ()) if each.role == "assistant")
    # A structured output has no item: it is the answer, but no step of a model.
    steps = (each for each in said if each.item is not None)
    counts = {id(each.item): tokens_in(each.chat) for each in steps}.values()
    return sum(filter(None, counts)) if counts and None not in counts else None
