"""A pinned evaluator as one run uses it: its threshold, init parameters and inputs."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from evalreg.foundation.definition import Json, Pin, types_of
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import quoted, suggest
from evalreg.kinds import mapping as mappings
from evalreg.kinds.base import JUDGE_PARAMETERS, THRESHOLD_PARAMETERS, primary_metric
from evalreg.kinds.registry import kind_of
from evalreg.kinds.scale import Scale


@dataclass(frozen=True)
class CriterionOptions:
    """What a user may decide about a criterion. The rest follows from the pin."""

    threshold: float | None = None
    metric: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Criterion:
    """A pinned evaluator under the name, threshold and mapping that one run gives it."""

    name: str
    pin: Pin
    scale: Scale
    parameters: Json
    mapping: dict[str, str]

    @property
    def is_code(self) -> bool:
        return kind_of(self.pin.contract.type).is_code

    @property
    def takes_row(self) -> bool:
        """Whether the evaluator reads the row as it is, with no mapping."""
        return self.is_code and self.pin.contract.is_nested

    @property
    def optional_columns(self) -> set[str]:
        """The inputs that a row may lack. Code gets the whole row, so they need no mapping."""
        contract = self.pin.contract
        return {
            name
            for name in (contract.columns if self.is_code else ())
            if mappings.is_optional(contract, name)
            and self.mapping.get(name) in (None, mappings.of_item(name))
        }

    def without(self, columns: Collection[str]) -> "Criterion":
        """Return the criterion with those of its optional columns unmapped."""
        unmapped = self.optional_columns.intersection(columns)
        return replace(self, mapping={k: v for k, v in self.mapping.items() if k not in unmapped})

    @property
    def judge(self) -> str | None:
        """The model that decides the score, if one does."""
        if self.is_code:
            return None
        return next((self.parameters[n] for n in JUDGE_PARAMETERS if n in self.parameters), None)

    @cached_property
    def metrics(self) -> Collection[str]:
        """The names that this evaluator's results arrive under."""
        return kind_of(self.pin.contract.type).metrics(self.pin.name, self.pin.contract).keys()

    def inputs(self, item: Json) -> Json:
        """Return the mapped inputs for one row. A target's reply stands in `item["sample"]`."""
        return {name: mappings.resolve(source, item) for name, source in self.mapping.items()}

    def payload(self) -> Json:
        """Return the entry of `testing_criteria`."""
        optional = {"initialization_parameters": self.parameters, "data_mapping": self.mapping}
        return {
            "type": "azure_ai_evaluator",
            "name": self.name,
            "evaluator_name": self.pin.name,
            "evaluator_version": self.pin.version,
            **{key: dict(value) for key, value in optional.items() if value},
        }


def build_criterion(
    name: str,
    pin: Pin,
    choices: CriterionOptions,
    available: mappings.RunInputs | None,
    judge: str | None,
) -> tuple[Criterion, list[Problem]]:
    """Return the criterion, and each reason not to use it.

    `available` is None if the service supplies the inputs itself, as in red teaming.
    """
    kind = kind_of(pin.contract.type)
    scale, problems = _scale(pin, choices)
    parameters = kind.parameters(pin.contract, scale, judge)
    if kind.judged and judge and not parameters.keys() & set(JUDGE_PARAMETERS):
        parameters["deployment_name"] = judge
    parameters |= choices.parameters
    problems += _parameter_problems(pin, parameters, choices.parameters)
    mapping = {}
    if available:
        mapping = mappings.infer(pin, available, choices.mapping)
        problems += mappings.problems(pin, mapping, choices.mapping, available)
    return Criterion(name, pin, scale, parameters, mapping), problems


def _scale(pin: Pin, choices: CriterionOptions) -> tuple[Scale, list[Problem]]:
    kind = kind_of(pin.contract.type)
    metrics = kind.metrics(pin.name, pin.contract)
    if choices.metric and choices.metric not in metrics:
        message = f"`{pin.name}` has no metric `{choices.metric}`"
        problem = Problem("E501", message, suggest(choices.metric, metrics), ("metric",))
        return Scale(by_verdict=True), [problem]
    primary = primary_metric(metrics)
    scale = kind.scale(pin.name, metrics, choices.metric or primary)
    if kind.single_score and len(metrics) > 1 and (not primary or scale.metric != primary):
        return scale, [_one_number(pin, metrics, primary)]
    # A threshold given as an init parameter must decide our verdict too, not just the portal's.
    given = [choices.threshold, *(choices.parameters.get(name) for name in THRESHOLD_PARAMETERS)]
    thresholds = {each for each in given if isinstance(each, int | float)}
    if len(thresholds) > 1:
        message = "`threshold` and `parameters` give different thresholds"
        return scale, [Problem("E502", message, "keep only `threshold`", ("parameters",))]
    if scale.by_verdict and metrics and choices.threshold is not None:
        message = f"`{pin.name}` gives its own verdict, so a threshold would do nothing"
        hint = "remove `threshold`" + (", or pick a `metric`" if scale.metric is None else "")
        return scale, [Problem("E502", message, hint, ("threshold",))]
    if thresholds and not (scale.by_verdict and metrics):
        scale = replace(scale, threshold=thresholds.pop(), by_verdict=False)
    fault = threshold_fault(scale)
    return scale, [fault] if fault else []


def _one_number(pin: Pin, metrics: Json, primary: str | None) -> Problem:
    """Return the refusal of a metric that would get the score of another."""
    message = f"`{pin.name}` declares {quoted(metrics)}, but gives one number"
    hint = "have its owner publish an evaluator for each metric"
    if primary:
        hint = f"remove `metric` to gate on `{primary}`, or {hint}"
    return Problem("E501", message, hint, ("metric",))


def threshold_fault(scale: Scale) -> Problem | None:
    """Return why the scale's threshold cannot tell a good score from a bad one."""
    if scale.by_verdict:
        return None
    key, span = ("threshold",), scale.describe_range()
    if scale.threshold is None:
        return Problem("E502", "the metric has no range or threshold", "set `threshold`", key)
    if not scale.contains(scale.threshold):
        message = f"threshold {scale.threshold:g} is outside the range {span}"
        return Problem("E502", message, "choose a threshold within the range", key)
    worst = scale.low if scale.higher_is_better else scale.high
    if worst is not None and scale.passes(worst):
        message = f"no score from {span} could fail the threshold {scale.threshold:g}"
        return Problem("E502", message, "tighten it, or use `gate = false` to only report", key)
    return None


def _parameter_problems(pin: Pin, parameters: Json, given: Mapping[str, Any]) -> Iterator[Problem]:
    contract = pin.contract
    for name, value in given.items():
        key = ("parameters", name)
        if name not in contract.parameters:
            hint = suggest(name, contract.parameters)
            if kind_of(contract.type).is_code:
                hint = "init parameters never reach `grade`: put settings under `[defaults]`"
            yield Problem("E503", f"`{pin.name}` declares no init parameter `{name}`", hint, key)
        elif expected := _mismatch(value, contract.parameters[name]):
            message = f"the init parameter `{name}` cannot be {value!r}"
            yield Problem("E503", message, expected, key)
    for name in contract.required_parameters:
        if name not in parameters:
            hint = f"add `parameters = {{ {name} = … }}`"
            if name in JUDGE_PARAMETERS:
                hint = "set `JUDGE_MODEL_DEPLOYMENT`, or `judge` in the environment's table"
            yield Problem("E504", f"`{pin.name}` needs the init parameter `{name}`", hint)


def _mismatch(value: Any, schema: Any) -> str | None:
    """Return what to give instead, if `value` breaks the parameter's type or enum."""
    import jsonschema_rs

    types = list(types_of(schema))
    if types and not jsonschema_rs.is_valid({"type": types}, value):
        return f"give a value of type {' or '.join(types)}"
    if isinstance(schema, dict) and value not in schema.get("enum", [value]):
        return suggest(str(value), map(str, schema["enum"]))
    return None
