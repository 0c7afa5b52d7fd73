"""The built-ins that a judge model rates, with the library's prompts."""

import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean

from evalreg.foundation.definition import Json
from evalreg.grading.builtins import library
from evalreg.grading.builtins.routing import JudgeRouter
from evalreg.grading.entries import score_entry, skipped_entry
from evalreg.grading.judge import replies
from evalreg.grading.judge.client import Judge, model_of
from evalreg.grading.judge.method import JudgeCalls, Method
from evalreg.grading.judge.reading import verdict_in
from evalreg.grading.judge.replies import NoVerdictError
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.scale import Scale
from evalreg.reply.messages import said_last, uses_tools

_USUAL_SCALE = Scale(None, 1, 5, threshold=3)
_SCORE_OR_NULL = {"type": ["number", "null"]}


@dataclass(frozen=True)
class Rated:
    """A built-in that scores 1 to 5, or with `is_binary` 0 or 1."""

    path: str
    is_binary: bool = False
    needs_context: bool = False

    def grader(self, criterion: Criterion, judge: Callable[[], Judge]) -> Method:
        rater = _Rater(self, criterion, judge)
        return Method(rater.grade, rater.questions)

    @property
    def key(self) -> str:
        """The library's name for the score."""
        return self.path.partition(".")[0].removeprefix("_")


class _Rater:
    """Rates rows for one criterion, turn by turn."""

    def __init__(self, builtin: Rated, criterion: Criterion, judge: Callable[[], Judge]) -> None:
        self._builtin, self._criterion = builtin, criterion
        self._scale = _USUAL_SCALE if criterion.scale.by_verdict else criterion.scale
        self._version = library.version(criterion.pin.name)
        self._model, self._judge = model_of(criterion), judge()

    def questions(self, item: Json) -> list[Json]:
        turns = list(_turns(replies.row_inputs(self._criterion, item)))
        if not turns:
            raise NoVerdictError("`messages` holds no user message with an answer")
        if self._builtin.needs_context and not all(map(_has_evidence, turns)):
            # The library would check the answer against itself, and find it grounded.
            name = self._criterion.pin.name
            raise NoVerdictError(f"`{name}` needs a `context`, or tool results, in each row")
        # These decide the whole request, and finding a reply by them spares the slow import.
        asked = {"model": self._model, "class": self._builtin.path, "library": self._version}
        return [asked | {"inputs": turn} for turn in turns]

    def grade(self, item: Json, trial: JudgeCalls) -> list[Json]:
        scores, reasons, left_tools_unrated = [], [], False
        for question in self.questions(item):
            turn = question["inputs"]
            rating = self._judge.remembered(question, partial(self._ask, turn, trial), _read, trial)
            reasons.append(replies.reason_in(rating))
            if rating["score"] is not None:
                scores.append(float(rating["score"]))
            elif uses_tools(turn.get("response")):
                left_tools_unrated = True
        name, reason = self._criterion.name, "\n".join(filter(None, reasons)) or None
        if scores:
            score = min(scores) if self._builtin.is_binary else fmean(scores)
            passed = score == 1 if self._builtin.is_binary else self._scale.passes(score)
            # The library skips a call of an undefined tool. The other turns cannot vouch for it.
            if not (passed and left_tools_unrated):
                return [score_entry(name, self._builtin.key, score, passed, reason)]
        return [skipped_entry(name, self._builtin.key, reason)]

    def _ask(self, turn: Json, trial: JudgeCalls) -> str:
        result = library.call(self._router.evaluator(trial), copy.deepcopy(turn))
        key = self._builtin.key
        return json.dumps({"reason": result.get(f"{key}_reason"), "score": result.get(key)})

    @cached_property
    def _router(self) -> JudgeRouter:
        low, high = (0, 1) if self._builtin.is_binary else (1, 5)
        base = library.evaluator_class(self._builtin.path)
        return JudgeRouter(base, self._judge, self._model, low, high)


def _read(text: str) -> Json:
    reply = verdict_in(text, ["score"], {})
    replies.checked(reply, "score", _SCORE_OR_NULL, "a number")
    return reply


def _turns(inputs: Json) -> Iterator[Json]:
    """Yield the inputs themselves, or for `messages` each answer with all that came before it."""
    if "messages" not in inputs:
        answer = inputs.get("response")
        if inputs.get("context") and isinstance(answer, list) and not uses_tools(answer):
            # Beside a `context`, the library shows the judge a list as Python prints it.
            inputs["response"] = said_last(answer) or ""
        yield inputs
        return
    messages = inputs.pop("messages")
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise NoVerdictError("`messages` is not a list of messages")
    asked = [index for index, each in enumerate(messages) if each.get("role") == "user"]
    for start, end in zip(asked, [*asked[1:], len(messages)], strict=False):
        if answer := messages[start + 1 : end]:
            contexts = [each["context"] for each in messages[start:end] if each.get("context")]
            context = {"context": "\n".join(map(replies.as_text, contexts))} if contexts else {}
            yield inputs | context | {"query": messages[: start + 1], "response": answer}


def _has_evidence(turn: Json) -> bool:
    return bool(turn.get("context")) or uses_tools(turn.get("response"))
