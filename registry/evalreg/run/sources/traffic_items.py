"""Reading the output items of a run over traffic, as rows of a dataset with their results."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

import orjson
from xxhash import xxh3_64_hexdigest

from evalreg.datasets.block import Answer, Block
from evalreg.datasets.row_ids import identify
from evalreg.foundation.definition import Json
from evalreg.foundation.text import count
from evalreg.grading.entries import as_object, results_in
from evalreg.kinds.criterion import Criterion
from evalreg.reply import Reply, UnreadableReplyError
from evalreg.reply.messages import role_of, text_of
from evalreg.reply.places import ANSWER, CALLS, ITEMS, TOOLS, is_under_sample
from evalreg.reply.stored import read_row
from evalreg.store.result import GradedBlock, Result, errored, outcome_of, skipped
from evalreg.suite.binding import Binding
from evalreg.suite.columns import not_inputs
from evalreg.suite.evaluator import Evaluator
from evalreg.suite.monitor import AGENT_VERSION, GRADED_AT, TRACE_ROLES, UNKNOWN_VERSION
from evalreg.suite.trace_forms import TraceNeeds, trace_needs

_NO_CONTENT = (
    f"the trace holds no message content: check that the project's identity has {TRACE_ROLES},"
    " and that the agent records its messages, as with"
    " OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true"
)
_NO_ANSWER = "the trace has a question and no answer: the call failed, or the agent said nothing"
_NOT_SHOWN = "the messages hold a call that the service left out of the evaluator's `tool_calls`"
_NOT_YET = "the rule did not have this criterion then"
#: A failure comes before an error, which a gate may allow.
_WORST_FIRST = ("fail", "error", "pass", "skipped")


@dataclass(frozen=True)
class EvalCriterion:
    """One of the suite's criteria as an eval has it: under which `name`, and at which `version`."""

    criterion: Criterion
    name: str
    version: str
    needs: TraceNeeds

    @classmethod
    def of(cls, binding: Binding, criterion: Criterion, name: str, evaluator: Evaluator) -> Self:
        options = binding.suite.criteria[criterion.name].options
        needs = trace_needs(criterion, evaluator, options)
        return cls(criterion, name, str(evaluator.pin.version), needs)


@dataclass(frozen=True)
class _Span:
    """One output item: a stored response, or one call of an agent within a trace."""

    item: Json
    given: Json
    reply: Reply | None
    #: Why it cannot be graded, if it cannot.
    fault: str | None

    @classmethod
    def of(cls, item: Json) -> Self:
        given = as_object(item.get("datasource_item"))
        return cls(item, given, *_reply_in(given))

    @property
    def agent(self) -> str:
        named = self.given.get("agent_name") or self.given.get("agent_id") or ""
        return str(named).partition(":")[0]

    @property
    def position(self) -> int:
        number = str(self.item.get("datasource_item_id"))
        return int(number) if number.isdecimal() else 0

    @property
    def has_calls(self) -> bool:
        return bool(self.reply and self.reply.tool_calls)

    def result(self, graded: EvalCriterion) -> Result:
        """Return the service's result, or an error if that was given without seeing the row."""
        if fault := self.fault or graded.needs.unmet(self.given, has_calls=self.has_calls):
            return errored(fault)
        # A trace's messages are in the agent's own form, and a stored response's in the service's.
        shown = graded.needs.calls_shown if ANSWER in self.given else None
        if shown and self.reply and self.reply.has_calls_beyond(shown(self.given)):
            return errored(_NOT_SHOWN)
        return results_in(self.item, [replace(graded.criterion, name=graded.name)])[graded.name]


class ItemReader:
    """Turns items into blocks. A trace that two runs have graded counts once, as first read."""

    def __init__(self, binding: Binding) -> None:
        assert binding.suite.monitor is not None
        self._binding, self._monitor = binding, binding.suite.monitor
        self._not_inputs = not_inputs(binding.suite)
        self._seen: set[str] = set()
        self._ids: Counter[str] = Counter()
        #: By criterion, how many rows had tool calls that its judge was not shown.
        self._judged_without_calls: Counter[str] = Counter()
        self._rows = 0

    def blocks(
        self, items: Iterable[Json], criteria: Sequence[EvalCriterion]
    ) -> Iterator[GradedBlock]:
        """Yield a block for each answer in one run. A criterion that its eval lacks is skipped."""
        for *steps, answer in self._turns(items):
            acting = [step for step in steps if step.has_calls]
            row = _row(answer, acting)
            if self._is_repeat(row):
                continue
            results = {each.name: skipped(_NOT_YET) for each in self._binding.criteria}
            results |= {
                each.criterion.name: self._result(each, answer, acting) for each in criteria
            }
            block = Block.of([row | _time_of(answer.item)], self._rows)
            identify(block, {*self._not_inputs, GRADED_AT})
            block.answers = [Answer(answer.reply.text) if answer.reply else None]
            self._rows += 1
            yield GradedBlock(block, {name: [result] for name, result in results.items()})

    def warnings(self) -> Iterator[str]:
        for name, rows in self._judged_without_calls.items():
            yield f"`{name}` was not shown the tool calls of {count(rows, 'row')}, just the words"

    def _turns(self, items: Iterable[Json]) -> Iterator[list[_Span]]:
        """Yield the spans behind each row. The last gave the answer, and the rest are steps."""
        traces: dict[object, list[_Span]] = defaultdict(list)
        for span in sorted(map(_Span.of, items), key=lambda span: span.position):
            traces[trace_of(span.item)].append(span)
        for spans in traces.values():
            own = [span for span in spans if span.agent in (self._monitor.agent, "")]
            if self._monitor.rows == "steps":
                yield from ([span] for span in own or spans)
            elif own:
                yield own
            else:
                # An agent that runs elsewhere has any id, so each in the trace could be ours.
                agents = dict.fromkeys(span.agent for span in spans)
                yield from ([span for span in spans if span.agent == each] for each in agents)

    def _result(self, graded: EvalCriterion, answer: _Span, acting: list[_Span]) -> Result:
        """Return the answer's result, or a step's if that is worse and its calls are at stake."""
        needs, scale = graded.needs, graded.criterion.scale
        if not needs.reads_calls:
            misses_own = needs.misses_calls(answer.given, has_calls=answer.has_calls)
            if misses_own or (needs.judges_actions and acting):
                self._judged_without_calls[graded.criterion.name] += 1
            return answer.result(graded)

        def rank(result: Result) -> tuple[int, float]:
            score, passed = result["score"], bool(result["passed"])
            unit = 0 if score is None else scale.unit(score, passed)
            return _WORST_FIRST.index(outcome_of(result)), unit

        return min((span.result(graded) for span in (answer, *acting)), key=rank)

    def _is_repeat(self, row: Json) -> bool:
        """Note a row. Where one trace gives several, they get ids of their own."""
        if "id" not in row:
            return False
        content = xxh3_64_hexdigest(orjson.dumps(row))
        if content in self._seen:
            return True
        self._seen.add(content)
        self._ids[row["id"]] += 1
        if (number := self._ids[row["id"]]) > 1:
            row["id"] += f"#{number}"
        return False


def trace_of(item: Json) -> object:
    """Return what the items of one trace have in common. An item with no trace stands alone."""
    trace = as_object(item.get("datasource_item")).get("trace_id")
    return str(trace) if trace else id(item)


def _reply_in(given: Json) -> tuple[Reply | None, str | None]:
    """Return the reply in a service's row, and why the row cannot be graded if it cannot."""
    held = {k: v for k, v in given.items() if k in (ANSWER, CALLS) or is_under_sample(k)}
    try:
        reply = read_row(held)
    except UnreadableReplyError as error:
        return None, str(error)
    # A stored response can be empty. A trace is empty if the call failed, or was not recorded.
    is_response = any(map(is_under_sample, held))
    if reply and (reply.text or reply.tool_calls or is_response):
        return reply, None
    if is_response:
        return None, "the service returned no answer for this row"
    return None, _NO_ANSWER if _last_question(given.get("query")) else _NO_CONTENT


def _row(answer: _Span, acting: list[_Span]) -> Json:
    """Return an answer as a dataset would hold it, with the calls that its steps made."""
    given, reply = answer.given, answer.reply
    opening = acting[0].given if acting else given
    identity = given.get("response_id") or given.get("trace_id")
    history = opening.get("query_history_list") or opening.get("query")
    version = given.get(AGENT_VERSION) or str(given.get("agent_id") or "").partition(":")[2]
    if reply and acting:
        made = (span.reply.tool_calls or () for span in (*acting, answer) if span.reply)
        reply = Reply.of(reply.text, reply.items, [call for calls in made for call in calls])
    row = {
        "id": identity and str(identity),
        "query": opening.get("last_query_text") or _last_question(opening.get("query")),
        ANSWER: reply and reply.text,
        CALLS: reply and (reply.tool_calls or []),
        ITEMS: reply and reply.items,
        TOOLS: given.get(TOOLS),
        **({"history": history} if isinstance(history, list) else {"history_unknown": True}),
        AGENT_VERSION: str(version or UNKNOWN_VERSION),
        "conversation_id": given.get("conversation_id"),
    }
    return {name: value for name, value in row.items() if value is not None}


def _time_of(item: Json) -> Json:
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        return {GRADED_AT: f"{datetime.fromtimestamp(item['created_at'], UTC):%Y-%m-%dT%H:%M:%SZ}"}
    return {}


def _last_question(query: Any) -> str | None:
    if not isinstance(query, list):
        return text_of(query)
    asked = [each for each in query if role_of(each) == "user"]
    return text_of(asked[-1].get("content")) if asked else None
