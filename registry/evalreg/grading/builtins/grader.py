"""Which built-ins can be graded locally, and how."""

from collections.abc import Callable

from evalreg.foundation.definition import BUILTIN_PREFIX, Definition
from evalreg.grading.builtins.computed import Computed
from evalreg.grading.builtins.rated import Rated
from evalreg.grading.judge.client import Judge
from evalreg.grading.judge.method import Method
from evalreg.grading.judge.replies import NeedsProjectError
from evalreg.kinds.criterion import Criterion

LOCAL_BUILTINS: dict[str, Computed | Rated] = {
    "bleu_score": Computed("_bleu.BleuScoreEvaluator", "bleu", needs_nltk=True),
    "document_retrieval": Computed(
        "_document_retrieval.DocumentRetrievalEvaluator", "document_retrieval"
    ),
    "f1_score": Computed("_f1_score.F1ScoreEvaluator", "f1_score"),
    "gleu_score": Computed("_gleu.GleuScoreEvaluator", "gleu", needs_nltk=True),
    "meteor_score": Computed("_meteor.MeteorScoreEvaluator", "meteor", needs_nltk=True),
    "rouge_score": Computed("_rouge.RougeScoreEvaluator", "rouge"),
    "task_navigation_efficiency": Computed(
        "_task_navigation_efficiency._TaskNavigationEfficiencyEvaluator",
        "task_navigation_efficiency",
        renames={"actions": "response", "expected_actions": "ground_truth"},
    ),
    "coherence": Rated("_coherence.CoherenceEvaluator"),
    "fluency": Rated("_fluency.FluencyEvaluator"),
    "groundedness": Rated("_groundedness.GroundednessEvaluator", needs_context=True),
    "intent_resolution": Rated("_intent_resolution.IntentResolutionEvaluator"),
    "relevance": Rated("_relevance.RelevanceEvaluator"),
    "response_completeness": Rated("_response_completeness.ResponseCompletenessEvaluator"),
    "retrieval": Rated("_retrieval.RetrievalEvaluator"),
    "similarity": Rated("_similarity.SimilarityEvaluator"),
    "task_adherence": Rated("_task_adherence.TaskAdherenceEvaluator", is_binary=True),
    "task_completion": Rated("_task_completion._TaskCompletionEvaluator", is_binary=True),
    "tool_call_accuracy": Rated("_tool_call_accuracy.ToolCallAccuracyEvaluator"),
    "tool_call_success": Rated("_tool_call_success._ToolCallSuccessEvaluator", is_binary=True),
    "tool_input_accuracy": Rated(
        "_tool_input_accuracy._ToolInputAccuracyEvaluator", is_binary=True
    ),
    "tool_output_utilization": Rated(
        "_tool_output_utilization._ToolOutputUtilizationEvaluator", is_binary=True
    ),
    "tool_selection": Rated("_tool_selection._ToolSelectionEvaluator", is_binary=True),
}


def builtin_grader(
    criterion: Criterion, definition: Definition, judge: Callable[[], Judge]
) -> Method:
    builtin = LOCAL_BUILTINS.get(definition.name.removeprefix(BUILTIN_PREFIX))
    if builtin is None:
        raise NeedsProjectError(criterion)
    return builtin.grader(criterion, judge)
