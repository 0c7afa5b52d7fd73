"""Foundry's own evaluators. They are pinned but never published, and their catalog has quirks."""

from dataclasses import replace

from evalreg.foundation.definition import BUILTIN_PREFIX, Contract, Json
from evalreg.kinds.base import Kind
from evalreg.kinds.scale import Scale
from evalreg.reply.places import ITEMS, TEXT

# These judge what an agent did, so they need its tool calls and not just its last words.
_READ_ACTIONS = (
    "task_adherence",
    "task_completion",
    "task_level_rubric",
    "task_navigation_efficiency",
    "output_quality",
    "tool_",
)
# These detect a harm, yet the catalog declares them higher-is-better.
_DETECT_HARM = ("prohibited_actions", "sensitive_data_leakage")

_UNIT = {"type": "continuous", "min_value": 0, "max_value": 1}
# The catalog declares one metric for these, but results arrive in parts under other names.
_PARTS: dict[str, Json] = {
    "rouge_score": {
        "rouge_f1_score": _UNIT | {"is_primary": True},
        "rouge_precision": _UNIT,
        "rouge_recall": _UNIT,
    },
    "document_retrieval": {"ndcg@3": _UNIT | {"is_primary": True}, "fidelity": _UNIT},
}
_PART_THRESHOLDS = {
    "rouge_f1_score": "f1_score_threshold",
    "rouge_precision": "precision_threshold",
    "rouge_recall": "recall_threshold",
    "ndcg@3": "ndcg_threshold",
    "fidelity": "fidelity_threshold",
}


class Builtin(Kind):
    type = "builtin"

    def metrics(self, name: str, contract: Contract) -> Json:
        short = name.removeprefix(BUILTIN_PREFIX)
        metrics = _PARTS.get(short, contract.metrics)
        if short in metrics:
            return metrics | {short: metrics[short] | {"is_primary": True}}
        return metrics

    def scale(self, name: str, metrics: Json, metric: str | None) -> Scale:
        scale = Scale.of(
            metric or "", metrics[metric] if metric else next(iter(metrics.values()), {})
        )
        if name.removeprefix(BUILTIN_PREFIX) in _DETECT_HARM:
            scale = replace(scale, higher_is_better=False)
        if metric is None or metrics[metric].get("type") == "boolean":
            return replace(scale, metric=metric, threshold=None, by_verdict=True)
        return scale

    def parameters(self, contract: Contract, scale: Scale, judge: str | None) -> Json:
        parameters = super().parameters(contract, scale, judge)
        if len(contract.metrics) > 1:
            # Here `threshold` covers other metrics too, and is sometimes an object.
            parameters.pop("threshold", None)
        if (part := _PART_THRESHOLDS.get(scale.metric or "")) in contract.parameters:
            parameters[str(part)] = scale.threshold
        return parameters

    def answer_field(self, name: str, *, has_context: bool) -> str:
        short = name.removeprefix(BUILTIN_PREFIX)
        # With no `context`, groundedness takes the tools' results for it.
        reads_actions = short.startswith(_READ_ACTIONS) or (
            short == "groundedness" and not has_context
        )
        return ITEMS if reads_actions else TEXT
