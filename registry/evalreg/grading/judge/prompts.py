"""Grading a row with a prompt evaluator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import quoted
from evalreg.grading.entries import score_entry
from evalreg.grading.judge import replies
from evalreg.grading.judge.client import Judge, model_of
from evalreg.grading.judge.method import JudgeCalls, Method
from evalreg.grading.judge.reading import verdict_in
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.prompt import PLACEHOLDER
from evalreg.kinds.scale import Scale

_RESULT_TYPES = {
    "boolean": ("boolean", "true or false"),
    "ordinal": ("integer", "a whole number"),
    "continuous": ("number", "a number"),
}


@dataclass(frozen=True)
class _Result:
    """What the judge's `result` must be."""

    type: str
    words: str
    scale: Scale

    @classmethod
    def of(cls, criterion: Criterion) -> "_Result":
        metrics, scale = criterion.pin.contract.metrics, criterion.scale
        name = scale.metric or next(iter(metrics), "result")
        metric = metrics.get(name, {})
        if scale.by_verdict:
            scale = Scale.of(name, metric)
        if scale.threshold is None:
            message = f"`{criterion.pin.name}` has no threshold, so no row could pass or fail"
            raise EvalregError(message, "set `threshold` on the criterion")
        json_type, words = _RESULT_TYPES.get(metric.get("type"), _RESULT_TYPES["continuous"])
        if json_type != "boolean" and (scale.low, scale.high) != (None, None):
            words += f" from {scale.describe_range()}"
        return cls(json_type, words, scale)

    def read(self, inputs: Json, text: str) -> tuple[float, str | None]:
        reply = verdict_in(text, ["result"], inputs)
        bounds = {"minimum": self.scale.low, "maximum": self.scale.high}
        schema = {"type": self.type} | {k: v for k, v in bounds.items() if v is not None}
        result = replies.checked(reply, "result", schema, self.words)
        return float(result), replies.reason_in(reply)


def prompt_grader(
    criterion: Criterion, definition: Definition, judge: Callable[[], Judge]
) -> Method:
    template: str = definition.body.get("prompt_text") or ""
    known = definition.contract.columns.keys() | criterion.mapping.keys()
    if unknown := sorted(set(PLACEHOLDER.findall(template)) - known):
        message = f"the prompt of `{definition.name}` has no input for {quoted(unknown)}"
        raise EvalregError(message, "declare each placeholder in its schema")
    result, model, server = _Result.of(criterion), model_of(criterion), judge()
    # The range stays out of the schema: a server would force a 10 into it as a 1, and hide that
    # the prompt and the metric disagree.
    schema = replies.record_of(reason={"type": "string"}, result={"type": result.type})
    instructions = (
        'Reply with one JSON object and nothing else. It has "reason", a string,'
        f' and then "result", {result.words}.'
    )

    def request(inputs: Json) -> Json:
        # One pass, so that a row which itself holds `{{…}}` is not filled in again.
        prompt = PLACEHOLDER.sub(lambda found: replies.as_text(inputs.get(found[1], "")), template)
        return replies.chat_request(model, instructions, prompt, schema)

    def grade(item: Json, trial: JudgeCalls) -> list[Json]:
        inputs = replies.row_inputs(criterion, item)
        score, reason = server.ask(request(inputs), partial(result.read, inputs), trial)
        passed = result.scale.passes(score)
        return [score_entry(criterion.name, criterion.name, score, passed, reason)]

    return Method(grade, lambda item: [request(replies.row_inputs(criterion, item))])
