"""Code evaluators: a `grade` function that runs in the service's sandbox."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from evalreg.foundation.definition import DEFAULT_LEVELS, Contract, Json
from evalreg.foundation.diagnostics import Problem
from evalreg.kinds.base import Kind, schema_of
from evalreg.kinds.scale import Scale

#: How the first line of every bundle begins. Its format's number follows.
BUNDLE_HEADER = "# evalreg bundle format "


class Code(Kind):
    """A code evaluator. It gets the whole row, and returns one number."""

    type = "code"
    text_file = "grade.py"
    text_field = "code_text"
    is_code = True
    single_score = True
    default_parameters: ClassVar[Json] = schema_of(
        ["pass_threshold"], deployment_name="string", pass_threshold="number"
    )
    default_metrics: ClassVar[Json] = {
        "result": {"type": "continuous", "min_value": 0, "max_value": 1, "threshold": 0.5}
    }

    def text_settings(self, body: Json) -> Json:
        is_second_format = (body.get("code_text") or "").startswith(f"{BUNDLE_HEADER}2.")
        return {"bundle": 2} if is_second_format else {}

    def parameter_schema(self, settings: Mapping[str, Any]) -> Json:
        """Return the schema of the init parameters.

        From bundle format 2 on, none is required: other tools send at most `deployment_name`.
        """
        is_first_format = settings.get("bundle", 1) == 1
        return self.default_parameters | ({} if is_first_format else {"required": []})

    def problems(self, body: Json, contract: Contract) -> Iterator[Problem]:
        if not contract.metrics:
            message = "the service refuses a code evaluator with no metric"
            yield Problem("E401", message, "declare one, or remove `metrics`", ("metrics",))
        for name, metric in contract.metrics.items():
            threshold = metric.get("threshold")
            if threshold is not None and not 0 <= threshold <= 1:
                message = (
                    f"threshold {threshold:g} is outside 0 to 1, which fails a code evaluator's run"
                )
                hint = "scale the score to 0 to 1, and the threshold with it"
                yield Problem("E402", message, hint, ("metrics", name, "threshold"))
        if contract.levels != DEFAULT_LEVELS:
            message = "a code evaluator supports only the `turn` level"
            yield Problem("E403", message, "remove `levels`", ("levels",))

    def metrics(self, name: str, contract: Contract) -> Json:
        return contract.metrics or self.default_metrics

    def scale(self, name: str, metrics: Json, metric: str | None) -> Scale:
        metric = metric or next(iter(metrics))
        scale = Scale.of(metric, {"min_value": 0, "max_value": 1} | metrics[metric])
        declared = "threshold" in metrics[metric]
        return scale if declared or not scale.contains(0.5) else replace(scale, threshold=0.5)

    def parameters(self, contract: Contract, scale: Scale, judge: str | None) -> Json:
        parameters = super().parameters(contract, scale, judge)
        if "pass_threshold" in parameters:
            # Anything else fails the run. The verdict is computed locally, from the real threshold.
            parameters["pass_threshold"] = min(max(parameters["pass_threshold"], 0), 1)
        return parameters
