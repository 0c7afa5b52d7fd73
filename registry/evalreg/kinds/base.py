"""The interface that every kind of evaluator implements, with the behaviour most of them share."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from evalreg.foundation.definition import Contract, Details, Json, canonical
from evalreg.foundation.diagnostics import Problem
from evalreg.kinds.scale import Scale
from evalreg.reply.places import TEXT

JUDGE_PARAMETERS = ("deployment_name", "model")
THRESHOLD_PARAMETERS = ("pass_threshold", "threshold")


class Kind:
    """A kind's fields and defaults.

    `settings` is always the content of `evaluator.toml`, and `body` the service's `definition`.
    The defaults and `identity` decide digests, so they are frozen.
    """

    type: ClassVar[str]
    #: The file that holds this kind's text, and the field of `body` that carries it.
    text_file: ClassVar[str | None] = None
    text_field: ClassVar[str | None] = None
    #: The table of `evaluator.toml` that makes a folder this kind, if no file does.
    table: ClassVar[str | None] = None
    needs_schema_file: ClassVar[bool] = True
    #: Whether it is code, which receives the whole row and not just its mapped inputs.
    is_code: ClassVar[bool] = False
    #: Whether results hold one score, however many metrics are declared.
    single_score: ClassVar[bool] = False
    #: Whether a judge model decides the score, whatever init parameters are declared.
    judged: ClassVar[bool] = False
    default_parameters: ClassVar[Json] = {}
    default_metrics: ClassVar[Json] = {}

    def body(self, settings: Mapping[str, Any], text: str, schema: Json) -> Json:
        """Return what a folder uploads."""
        metrics = {
            name: {"desirable_direction": "increase", **metric}
            for name, metric in settings.get("metrics", self.default_metrics).items()
        }
        if "threshold" in settings and metrics:
            primary = primary_metric(metrics) or next(iter(metrics))
            metrics[primary]["threshold"] = settings["threshold"]
        return {
            "type": self.type,
            **({self.text_field: text} if self.text_field else {}),
            "data_schema": schema,
            "init_parameters": settings.get("init_parameters", self.parameter_schema(settings)),
            "metrics": metrics,
        }

    def parameter_schema(self, settings: Mapping[str, Any]) -> Json:
        """Return the schema of the init parameters, for a folder that gives none."""
        return self.default_parameters

    def text_settings(self, body: Json) -> Json:
        """Return the settings that the uploaded text itself shows."""
        return {}

    def settings(self, body: Json) -> Json:
        """Return the settings from which `body` would be built again: the reverse of `body`."""
        settings = self.text_settings(body)
        if tidy_metrics(body.get("metrics")) != tidy_metrics(self.default_metrics):
            settings["metrics"] = tidy_metrics(body.get("metrics"))
        if tidy_schema(body.get("init_parameters")) != tidy_schema(self.parameter_schema(settings)):
            settings["init_parameters"] = tidy_schema(body.get("init_parameters"))
        return settings

    def categories(self, body: Json) -> tuple[str, ...]:
        """Return the portal's categories for a folder that names none."""
        return Details.categories

    def contract(self, name: str, body: Json, levels: Sequence[str]) -> Contract:
        return Contract(
            self.type,
            tidy_schema(body.get("data_schema")),
            tidy_schema(body.get("init_parameters")),
            tidy_metrics(body.get("metrics")),
            tuple(sorted(levels)),
        )

    def identity(self, body: Json, contract: Contract) -> Json:
        """Return what decides a score, equal for what is sent and what the service echoes."""
        return {
            "type": self.type,
            **({self.text_field: body.get(self.text_field) or ""} if self.text_field else {}),
            "data_schema": contract.data_schema,
            "init_parameters": contract.init_parameters,
            "metrics": contract.metrics,
            "levels": contract.levels,
        }

    def problems(self, body: Json, contract: Contract) -> Iterator[Problem]:
        """Yield the faults that only this kind can have.

        Each key starts with the field of `body` that is at fault.
        """
        yield from ()

    def scale(self, name: str, metrics: Json, metric: str | None) -> Scale:
        """Return how to read `metric`, or the evaluator as a whole if it is None."""
        return Scale.of(metric, metrics[metric]) if metric else Scale(by_verdict=True)

    def metrics(self, name: str, contract: Contract) -> Json:
        """Return the metrics that results arrive under."""
        return contract.metrics

    def parameters(self, contract: Contract, scale: Scale, judge: str | None) -> Json:
        """Return the init parameters that follow from the threshold and the judge."""
        parameters: Json = {}
        if judge:
            parameters |= {name: judge for name in JUDGE_PARAMETERS if name in contract.parameters}
        if not scale.by_verdict:
            declared = [name for name in THRESHOLD_PARAMETERS if name in contract.parameters]
            parameters |= dict.fromkeys(declared, scale.threshold)
        return parameters

    def answer_field(self, name: str, *, has_context: bool) -> str:
        """Return the field of a target's `sample` that this evaluator takes as its `response`."""
        return TEXT


def primary_metric(metrics: Json) -> str | None:
    """Return the only metric, or the one marked primary."""
    if len(metrics) == 1:
        return next(iter(metrics))
    return next((name for name, metric in metrics.items() if metric.get("is_primary")), None)


def tidy_schema(schema: Json | None) -> Json:
    """Fill in the three keys that the service adds to a schema that lacks them."""
    filled = dict(schema or {})
    for key, default in (("type", "object"), ("properties", {}), ("required", [])):
        filled[key] = filled.get(key) or default
    tidy: Json = canonical(filled)
    return tidy


def tidy_metrics(metrics: Json | None) -> Json:
    """Keep each metric's known fields that say something, as the service stores them."""
    tidy: Json = {}
    for name, given in (metrics or {}).items():
        metric = {"desirable_direction": "increase"}
        metric |= {
            k: given[k] for k in ("type", "desirable_direction", "is_primary") if given.get(k)
        }
        numbers = ("min_value", "max_value", "threshold")
        tidy[name] = metric | {
            k: float32(given[k]) for k in numbers if given.get(k) not in (None, "")
        }
    ordered: Json = canonical(tidy)
    return ordered


def float32(number: float) -> float:
    """Return the shortest decimal that is the same 32-bit float: 0.7 for 0.699999988079071."""
    if abs(number) > 3.4e38:
        return number
    packed = struct.pack("f", number)
    (exact,) = struct.unpack("f", packed)
    shortest = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return next(each for each in shortest if struct.pack("f", each) == packed)


def schema_of(required: Sequence[str] = (), **types: str | list[str]) -> Json:
    """Return an object schema whose properties have just a type."""
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(required)}
