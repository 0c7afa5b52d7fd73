"""Rubric evaluators: a judge model rates each dimension, and the service combines the ratings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from evalreg.foundation.definition import Contract, Json
from evalreg.foundation.diagnostics import Problem
from evalreg.kinds.base import Kind, float32, primary_metric, schema_of
from evalreg.kinds.scale import Scale
from evalreg.reply.places import ITEMS

SAFETY_METRICS = ("allowed_behavior_violated", "disallowed_behavior_violated")


class Rubric(Kind):
    """A rubric. The service adds its schemas and metrics, so the digest leaves them out."""

    type = "rubric"
    table = "rubric"
    needs_schema_file = False
    judged = True

    def body(self, settings: Mapping[str, Any], text: str, schema: Json) -> Json:
        rubric = settings["rubric"]
        body: Json = {"type": self.type, "dimensions": rubric["dimensions"]}
        # Without a mode, the service applies its legacy scoring, which takes no safety rubric.
        default = "boolean" if mode(body) == "safety" else "likert"
        body["scoring"] = {"mode": rubric.get("scoring", default)}
        if "threshold" in settings:
            body["pass_threshold"] = settings["threshold"]
        return body

    def settings(self, body: Json) -> Json:
        rubric: Json = {"dimensions": dimensions(body)}
        if body.get("scoring") is not None:
            rubric["scoring"] = body["scoring"].get("mode") or "likert"
        given = body.get("pass_threshold")
        return {"rubric": rubric} | ({} if given is None else {"threshold": float32(given)})

    def categories(self, body: Json) -> tuple[str, ...]:
        return ("safety",) if mode(body) == "safety" else super().categories(body)

    def contract(self, name: str, body: Json, levels: Sequence[str]) -> Contract:
        echoed = super().contract(name, body, levels)
        if mode(body) == "safety":
            violated = {"type": "boolean", "desirable_direction": "decrease"}
            metrics: Json = dict.fromkeys(SAFETY_METRICS, violated)
        else:
            overall = primary_metric(echoed.metrics) or "result"
            unit = {"type": "continuous", "desirable_direction": "increase"}
            metrics = {
                overall: unit | {"min_value": 0, "max_value": 1, "threshold": threshold(body)}
            }
        # Until the service has answered, assume the inputs that its samples map.
        text = ["string", "array"]
        inputs = schema_of(["query", "response"], query=text, response=text)
        judge = schema_of(["model"], model="string")
        return replace(
            echoed,
            data_schema=echoed.data_schema if echoed.columns else inputs,
            init_parameters=echoed.init_parameters if echoed.parameters else judge,
            metrics=metrics,
        )

    def identity(self, body: Json, contract: Contract) -> Json:
        return {
            "type": self.type,
            "dimensions": dimensions(body),
            "scoring": mode(body),
            "pass_threshold": threshold(body),
        }

    def scale(self, name: str, metrics: Json, metric: str | None) -> Scale:
        if metric is None:
            return Scale(None, 0, 1, higher_is_better=False, by_verdict=True)
        return Scale.of(metric, metrics[metric])

    def answer_field(self, name: str, *, has_context: bool) -> str:
        # A dimension may be about what the agent did. Microsoft's guide maps the items too.
        return ITEMS

    def problems(self, body: Json, contract: Contract) -> Iterator[Problem]:
        for message, hint, key in _faults(body):
            yield Problem("E420", message, hint, key)


def dimensions(body: Json) -> list[Json]:
    """Return the dimensions without what the service fills in."""
    return [
        {
            k: given[k]
            for k in ("id", "description", "weight", "allowed")
            if given.get(k) not in (None, "")
        }
        | ({"always_applicable": True} if given.get("always_applicable") else {})
        for given in body.get("dimensions") or []
    ]


def mode(body: Json) -> Literal["likert", "boolean", "safety"]:
    if any("allowed" in dimension for dimension in dimensions(body)):
        return "safety"
    return "boolean" if (body.get("scoring") or {}).get("mode") == "boolean" else "likert"


def threshold(body: Json) -> float | None:
    """Return the score at which a row passes; a safety rubric has none."""
    if mode(body) == "likert":
        given = body.get("pass_threshold")
        return 0.5 if given is None else float32(given)
    return 1 if mode(body) == "boolean" else None


def _faults(body: Json) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    listed, key = dimensions(body), ("rubric", "dimensions")
    ids = [dimension.get("id", "") for dimension in listed]
    for name in dict.fromkeys(ids):
        if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
            yield (
                f"the dimension id `{name}` is not valid",
                "use a-z, 0-9 and `_`, with no digit first",
                key,
            )
        if ids.count(name) > 1:
            yield f"two dimensions have the id `{name}`", "rename one", key
    weighted = sum("weight" in dimension for dimension in listed)
    if weighted and mode(body) != "likert":
        yield f"a {mode(body)} rubric takes no weights", "remove each `weight`", key
    elif 0 < weighted < len(listed):
        yield "only some dimensions have a weight", "weight all of them, or none", key
    if mode(body) == "safety" and not all("allowed" in dimension for dimension in listed):
        yield "only some dimensions have `allowed`", "set it on all of them, or none", key
    if mode(body) == "safety" and (body.get("scoring") or {}).get("mode") == "likert":
        message = "`allowed` makes a safety rubric, which the service scores only as `boolean`"
        yield message, "remove `scoring`, or each `allowed`", ("rubric", "scoring")
    given = body.get("pass_threshold")
    if given is not None and mode(body) != "likert" and given != threshold(body):
        yield f"a {mode(body)} rubric takes no threshold", "remove `threshold`", ("threshold",)
