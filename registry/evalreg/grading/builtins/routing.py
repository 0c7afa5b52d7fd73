"""Making the library's evaluators ask our judge, so that its client and our key never meet."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.grading.judge import replies
from evalreg.grading.judge.client import Judge
from evalreg.grading.judge.method import JudgeCalls
from evalreg.grading.judge.reading import verdict_in

_SLOT = re.compile("\0([a-z_]+)\0")
# Should a new version of the library use its own client after all, this address leads nowhere.
_NO_SERVER = {"type": "openai", "base_url": "evalreg://judge", "api_key": "none"}
# The library asks only for JSON mode, which llama.cpp does not enforce. Its prompts each ask for
# further keys, so this schema stays open.
_REPLY_SCHEMA = replies.record_of(reason={"type": "string"}, score={"type": ["integer", "null"]})
_REPLY_FORMAT = {
    "type": "json_schema",
    "json_schema": {"name": "verdict", "schema": _REPLY_SCHEMA | {"additionalProperties": True}},
}
# The library's cap on tokens is left out: a reasoning model would spend it before its verdict.
_CHAT_PARAMETERS = ("frequency_penalty", "presence_penalty", "seed", "temperature", "top_p")


class JudgeRouter:
    """Builds evaluators of one class, whose scores run from `low` to `high`."""

    def __init__(self, base: Any, judge: Judge, model: str, low: int, high: int) -> None:
        self._judge, self._model = judge, model
        self._score = {"type": "integer", "minimum": low, "maximum": high}
        self._words = f"a whole number from {low} to {high}"
        self._skeletons: dict[tuple[object, ...], list[Json]] = {}

        # A subclass, since groundedness loads another prompt in the middle of a call.
        def route(evaluator: Any, prompty: Any) -> None:
            base._flow.fset(evaluator, partial(self._ask, evaluator, prompty))

        self._class = type(base.__name__, (base,), {"_flow": base._flow.setter(route)})

    def evaluator(self, trial: JudgeCalls) -> Callable[..., Json]:
        """Return a new evaluator. One that has seen a row keeps that row's choice of prompt."""
        evaluator = self._class(_NO_SERVER | {"model": self._model}, credential=object())
        evaluator.evalreg_trial = trial
        evaluator._flow = evaluator._flow
        routed: Callable[..., Json] = evaluator
        return routed

    async def _ask(self, evaluator: Any, prompty: Any, *, timeout: float, **inputs: Any) -> Json:
        # The library mixes options of its own client, such as `extra_headers`, with these.
        parameters = prompty._model.parameters
        request = {
            **{name: value for name, value in parameters.items() if name in _CHAT_PARAMETERS},
            "model": self._model,
            "response_format": _REPLY_FORMAT,
            "messages": self._messages(prompty, inputs),
        }
        text = self._judge.complete(request, evaluator.evalreg_trial)
        reply = verdict_in(text, ["score", "status"], inputs)
        if reply.get("status") != "skipped":
            # The library would take a missing score for 0, and a 9 out of 5 for a pass.
            replies.checked(reply, "score", self._score, self._words)
        return {"llm_output": reply}

    def _messages(self, prompty: Any, inputs: Json) -> list[Json]:
        """Render the prompt around slots, and then fill those.

        The library parses its prompt with the row already in it, so that a line `system:` in a
        row would start a message, and a Markdown image would have the server fetch its URL.
        """
        slots = {name: f"\0{name}\0" if value else value for name, value in inputs.items()}
        key = (prompty.path, repr(slots))
        if key not in self._skeletons:
            self._skeletons[key] = prompty.render(**slots)
        return [
            message | {"content": _SLOT.sub(lambda slot: str(inputs[slot[1]]), message["content"])}
            for message in self._skeletons[key]
        ]
