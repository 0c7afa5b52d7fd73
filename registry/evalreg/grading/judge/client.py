"""A judge model behind a chat-completions server: cached, bounded and retried."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from evalreg.calls.backoff import Backoff, CallError
from evalreg.calls.pool import Pool
from evalreg.calls.refusals import raise_refusal
from evalreg.foundation.config import JUDGE_VARIABLES
from evalreg.foundation.definition import Json
from evalreg.foundation.endpoints import is_loopback
from evalreg.foundation.errors import EvalregError
from evalreg.grading.judge.cache import CachedReply, ReplyCache
from evalreg.grading.judge.method import JudgeCalls
from evalreg.grading.judge.models import ServedModels, model_in
from evalreg.grading.judge.replies import NoVerdictError, chat_request, record_of
from evalreg.kinds.criterion import Criterion
from evalreg.reply.endings import CUT_OFF

T = TypeVar("T")

# What a request can do without, and the words by which a server's refusal names each.
# Reasoning models take no sampling parameters, and older servers no reply schema.
_OPTIONAL = {
    "json_schema": ("json_schema", "response_format"),
    "response_format": ("json_object", "response_format"),
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "presence_penalty": ("presence_penalty",),
    "frequency_penalty": ("frequency_penalty",),
    "max_tokens": ("max_tokens", "context length", "context window"),
}
#: A small model can repeat itself without end. Only a server on this machine is sent the cap,
#: since a hosted one charges all of it to the quota.
_MOST_TOKENS = 2000
_FIRST_REFUSALS = 3
#: The kinds of part in a reply's `content` that hold its text, and those that lead up to it.
_TEXT_PARTS = ("text", "output_text")
_REASONING_PARTS = ("thinking", "redacted_thinking", "reasoning")


class Judge:
    """Answers chat requests from the cache, or else through `send`. Any thread may ask.

    `send` takes a request's body and returns the reply's, or raises `CallError`.
    """

    def __init__(
        self,
        server: str,
        send: Callable[[Json], Json],
        cache: ReplyCache,
        concurrency: int | None = None,
        note: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.server = server
        self._post = send
        self.models = ServedModels(self.check, note)
        self._cache = cache
        self._backoff = Backoff("the judge", concurrency)
        #: The most calls that can ever be in flight.
        self.concurrency = self._backoff.limit.ceiling
        #: For each model that has answered, the optional parts that it refuses.
        self._refused: dict[str, set[str]] = {}
        #: The models that spent their cap on reasoning.
        self._reasoning: set[str] = set()
        self._lock = threading.Lock()
        self._refusals: Counter[str] = Counter()
        self._checking = threading.Lock()
        self._checks = Pool(wait=False)
        self._asking: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def close(self) -> None:
        self._backoff.close()
        self._checks.close()

    def ask(self, request: Json, read: Callable[[str], T], trial: JudgeCalls) -> T:
        """Return what `read` makes of the reply's text. Only a reply that it accepts is kept.

        Raises `NoVerdictError` if this request failed, and `EvalregError` if all would.
        """
        return self.remembered(request, partial(self.complete, request, trial), read, trial)

    def remembered(
        self, question: Json, ask: Callable[[], str], read: Callable[[str], T], trial: JudgeCalls
    ) -> T:
        """Read the reply that is kept for `question`, or else get one from `ask` and keep it.

        A kept reply is used only if its model still answers to `question["model"]`.
        """
        key = self.key(question, trial.index)
        with self._lock:
            same_question = self._asking.setdefault(key, threading.Lock())
        # Equal rows wait for the first of them, so they get one verdict for the price of one.
        with same_question:
            name, kept = question["model"], self._cache.get(key)

            def verdict_in(reply: CachedReply) -> T:
                verdict = read(reply.text)
                self.models.count_verdict(name, reply.models)
                return verdict

            if kept and self.models.may_reuse(name, kept.models):
                with suppress(NoVerdictError):
                    return verdict_in(kept)
            earlier_calls = len(trial.models)
            text = ask()
            # A router may show a model only to the questions that it sends there.
            if kept and self.models.may_reuse(name, kept.models):
                with suppress(NoVerdictError):
                    return verdict_in(kept)
            reply = CachedReply(text, tuple(sorted({*trial.models[earlier_calls:]})))
            verdict = verdict_in(reply)
            self._cache.put(key, reply)
            return verdict

    def key(self, question: Json, trial: int) -> str:
        """Return the name under which the cache keeps the reply to `question` in this trial."""
        return self._cache.key(self.server, question, trial)

    def is_cached(self, key: str) -> bool:
        kept = self._cache.get(key)
        return kept is not None and not kept.is_old

    def check_quickly(self, model: str) -> None:
        """Begin `check`, and wait only as long as a refusal takes. A later one meets the rows."""
        raise_refusal(self._checks, partial(self.check, model))

    def check(self, model: str) -> None:
        """Make one small call. Raises `EvalregError` for a wrong server, key or model."""
        schema = record_of(reason={"type": "string"}, result={"type": "integer"})
        request = chat_request(model, "Reply with one JSON object.", "Is this a test?", schema)
        # A limit that moves would take this call's time for the usual one.
        call = (self._backoff if self._backoff.limit.is_fixed else Backoff("the judge", 1)).call
        try:
            try:
                call(partial(self._send, request | {"max_tokens": 1}))
            except CallError as error:
                if error.may_pass:
                    raise
                # Servers refuse so low a cap in many words.
                self._adapted(request, lambda body: call(partial(self._send, body)))
        except CallError as error:
            if error.status == 429:
                return
            if error.may_pass:
                hint = "check its address and that it is running, then run again"
                raise EvalregError(f"the judge keeps failing: {error}", hint) from None
            hint = f"check that `{model}` is a chat model that this server offers"
            raise EvalregError(f"the judge refuses every request: {error}", hint) from None
        self._backoff.succeeded()
        self._refused.setdefault(model, set())

    def complete(self, request: Json, trial: JudgeCalls) -> str:
        """Return the reply's text, uncached."""
        if is_loopback(self.server) and request["model"] not in self._reasoning:
            reply = self._reply({"max_tokens": _MOST_TOKENS} | request, trial)
            if not _is_cut_while_reasoning(reply):
                return _text_of(reply)
            self._reasoning.add(request["model"])
        return _text_of(self._reply(request, trial))

    def _reply(self, request: Json, trial: JudgeCalls) -> Json:
        try:
            return self._adapted(
                request, lambda body: self._backoff.call(partial(self._timed, body, trial))
            )
        except CallError as error:
            if not error.may_pass:
                self._suspect_set_up(request["model"])
            raise NoVerdictError(str(error)) from None

    def _suspect_set_up(self, model: str) -> None:
        """Check a model that has refused its first rows, since the fault may not be theirs."""
        with self._checking:
            self._refusals[model] += 1
            if self._refusals[model] >= _FIRST_REFUSALS and model not in self._refused:
                self.check(model)

    def _adapted(self, request: Json, send: Callable[[Json], Json]) -> Json:
        """Return the reply to the request, without the optional parts that its model refuses."""
        refused = set(self._refused.get(request["model"], ()))
        while True:
            body = _without(request, refused)
            try:
                reply = send(body)
            except CallError as error:
                if not (part := _refused_part(body, error)):
                    raise
                refused.add(part)
            else:
                with self._lock:
                    self._refused[request["model"]] = refused
                return reply

    def _send(self, body: Json) -> Json:
        reply = self._post(body)
        self.models.saw(body["model"], model_in(reply))
        return reply

    def _timed(self, body: Json, trial: JudgeCalls) -> Json:
        """Send the request, and charge its reply to the trial. Waits for a turn are not counted."""
        trial.on_call(1, None, None)
        start = time.monotonic()
        reply = self._send(body)
        usage = reply.get("usage")
        tokens = usage.get("total_tokens") if isinstance(usage, dict) else None
        trial.models.append(model_in(reply))
        trial.spend(time.monotonic() - start, tokens if isinstance(tokens, int) else None)
        return reply


def model_of(criterion: Criterion) -> str:
    """Return the model that judges the criterion. Raises `EvalregError` if none is named."""
    if not criterion.judge:
        hint = f"set `{JUDGE_VARIABLES[0]}`, or `judge` in the environment's table"
        raise EvalregError(f"`{criterion.name}` needs a judge model, and none is named", hint)
    return criterion.judge


def _has_schema(request: Json) -> bool:
    return "json_schema" in request.get("response_format", ())


def _without(request: Json, parts: set[str]) -> Json:
    body = {name: value for name, value in request.items() if name not in parts}
    if "json_schema" in parts and _has_schema(body):
        body["response_format"] = {"type": "json_object"}
    return body


def _refused_part(body: Json, error: CallError) -> str | None:
    if error.status not in (400, 422):
        return None
    sent = {*body, *(["json_schema"] if _has_schema(body) else [])}
    named = (part for part, words in _OPTIONAL.items() if any(w in str(error) for w in words))
    return next((part for part in named if part in sent), None)


def _is_cut_while_reasoning(completion: Json) -> bool:
    match completion:
        case {"choices": [{"finish_reason": "length", "message": dict(message)}, *_]}:
            text = message.get("content")
            has_reasoned = message.get("reasoning_content") or message.get("reasoning")
            return bool(has_reasoned) or not (text and isinstance(text, str)) or "think>" in text
    return False


def _text_of(completion: Json) -> str:
    try:
        choice = completion["choices"][0]
        ending, message = choice.get("finish_reason"), choice["message"]
        text, refusal = message.get("content"), message.get("refusal")
    except (LookupError, TypeError, AttributeError):
        raise NoVerdictError("the judge's reply is not a chat completion") from None
    if ending in CUT_OFF:
        raise NoVerdictError(f"the judge's reply was cut off (`{ending}`)")
    if isinstance(text, list):
        text = "".join(map(_text_in, text)) or None
    if not isinstance(text, str):
        raise NoVerdictError(f"the judge gave no answer: {refusal or 'its reply holds no text'}")
    return text


def _text_in(part: object) -> str:
    match part:
        case str(text):
            return text
        case {"type": kind, "text": str(text)} if kind in _TEXT_PARTS:
            return text
        case {"type": kind} if kind in _REASONING_PARTS:
            return ""
        case {"refusal": str(refusal)}:
            raise NoVerdictError(f"the judge gave no answer: {refusal}")
    raise NoVerdictError("the judge's reply has a part that is neither text nor reasoning")
