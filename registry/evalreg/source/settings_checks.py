"""Faults in `evaluator.toml` that its JSON Schema cannot express."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import quoted
from evalreg.kinds import Kind, kind_of
from evalreg.kinds.base import primary_metric
from evalreg.kinds.scale import Scale
from evalreg.source import schema_checks

# The kinds that each key means something to. Any other key suits all of them.
_KINDS_BY_KEY = {
    "bundle": ("code",),
    "class": ("code",),
    "verbatim": ("code",),
    "line_ends": ("code", "prompt"),
    "metrics": ("code", "prompt", "endpoint"),
    "init_parameters": ("code", "prompt", "endpoint"),
}


def obstacles(kind: Kind, settings: Json) -> Iterator[Problem]:
    """Yield each setting from which no definition can be built."""
    for key, types in _KINDS_BY_KEY.items():
        if key in settings and kind.type not in types:
            message = f"`{key}` means nothing to an evaluator of type {kind.type}"
            yield Problem("E104", message, "remove it", (key,))
    if settings.get("verbatim") and "class" in settings:
        message = "`verbatim` uploads no bundle, so nothing would supply `grade` for `[class]`"
        yield Problem("E104", message, "remove one of the two", ("verbatim",))
    if "line_ends" in settings and kind.type == "code" and not settings.get("verbatim"):
        message = "a bundle's line ends are fixed"
        yield Problem("E104", message, "remove it, or set `verbatim = true`", ("line_ends",))
    if (
        "threshold" in settings
        and "metrics" in settings
        and primary_metric(settings["metrics"]) is None
    ):
        message = "there is no metric for `threshold` to apply to"
        hint = "declare just one metric, or mark one of them `is_primary`"
        yield Problem("E104", message, hint, ("threshold",))
    if "init_parameters" in settings:
        yield from _under(
            "init_parameters", schema_checks.invalidities(settings["init_parameters"])
        )


def problems(definition: Definition) -> Iterator[Problem]:
    """Yield the faults of the metrics and init parameters. Keys start with the body's field."""
    body = definition.body
    parameters = body.get("init_parameters", {})
    yield from _under("init_parameters", schema_checks.parameter_problems(parameters))
    metrics = definition.contract.metrics
    for name, metric in metrics.items():
        # A safety rubric's metrics are lower-is-better too, but they are the service's own.
        if metric.get("desirable_direction") == "decrease" and name in body.get("metrics", ()):
            message = (
                f"`{name}` is lower-is-better; the service ignores that and passes high scores"
            )
            hint = "turn the score round so that higher is better, and remove `desirable_direction`"
            yield Problem("E121", message, hint, ("metrics", name, "desirable_direction"))
        yield from _range_problems(name, metric)
    if sum(bool(metric.get("is_primary")) for metric in metrics.values()) > 1:
        message = "more than one metric has `is_primary`"
        yield Problem("E122", message, "keep it on one of them", ("metrics",))
    elif len(metrics) > 1 and kind_of(definition.contract.type).single_score:
        message = f"a {definition.contract.type} evaluator gives one number, not {quoted(metrics)}"
        hint = "keep one metric, and give each of the others an evaluator of its own"
        yield Problem("E123", message, hint, ("metrics",))


def _range_problems(name: str, metric: Json) -> Iterator[Problem]:
    scale, key = Scale.of(name, metric), ("metrics", name)
    if scale.low is not None and scale.high is not None and scale.low >= scale.high:
        message = f"the range {scale.describe_range()} of `{name}` is empty"
        yield Problem("E122", message, "put `min_value` below `max_value`", (*key, "min_value"))
    elif "threshold" in metric and not scale.contains(metric["threshold"]):
        message = f"threshold {metric['threshold']:g} is outside the range {scale.describe_range()}"
        hint = "choose a threshold within the range, or change `min_value` and `max_value`"
        yield Problem("E120", message, hint, (*key, "threshold"))


def _under(field: str, found: Iterable[Problem]) -> Iterator[Problem]:
    return (replace(problem, key=(field, *problem.key)) for problem in found)
