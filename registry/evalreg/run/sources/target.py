"""A dataset's questions, answered by a target that this machine calls."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import orjson
from xxhash import xxh3_128_hexdigest

from evalreg.datasets.block import Answer, Block, Line, block_of, lines_of
from evalreg.definition import Json
from evalreg.diagnostics import Problem
from evalreg.listener import Listener
from evalreg.reply import Reply
from evalreg.reply.places import CONTEXT
from evalreg.reply.views import without_reply
from evalreg.run.sources.base import RowSource
from evalreg.store.summary import Summary
from evalreg.suite.binding import Binding
from evalreg.suite.payloads import Payloads
from evalreg.suite.target import Target, TargetError
from evalreg.targets.answer_log import AnswerLog, SavedAnswer
from evalreg.targets.caller import Caller
from evalreg.text import count

_SAVED_AT_ONCE = 200


class AnsweredRows(RowSource):
    """Each row of `questions` with the target's reply in it, or else the failure as its fault.

    A reply that `log` holds is not asked for again, and each new one is put there. With no
    `caller`, nothing is asked.
    """

    in_order = False

    def __init__(
        self,
        questions: RowSource,
        binding: Binding,
        caller: Caller | None,
        log: AnswerLog,
        listener: Listener,
    ) -> None:
        assert binding.suite.target is not None
        self.name = questions.name
        self.failed_calls = 0
        #: Whether a row with no saved reply is left as it is, for a project to ask.
        self.is_asked_later = False
        self._questions, self._binding, self._target = questions, binding, binding.suite.target
        self._caller, self._log, self._listener = caller, log, listener
        self._ended = 0
        #: The parts that the replies so far have given.
        self._parts: set[str] = set()
        #: How many replies left their row with the dataset's `context`.
        self._with_old_context = 0

    def blocks(self) -> Iterator[Block]:
        # The saved replies are all read before the first call, whose task writes to the log.
        saved = (self._from_log(line) for line in self._lines() if not self._needs_call(line))
        while ready := list(islice(saved, _SAVED_AT_ONCE)):
            yield block_of(ready, answered=True)
        if self._caller:
            self._advance(len(self._log))
            for ready in self._caller.as_ready(self._ask, filter(self._needs_call, self._lines())):
                yield block_of(ready, answered=True)
        # Only now is it known whether any reply gave what a criterion reads.
        self.final_binding(self._binding)
        self._refuse_old_context()

    def final_binding(self, binding: Binding) -> Binding:
        is_known = self._parts and not self._target.is_hosted
        return binding.with_parts(self._parts) if is_known else binding

    def payloads(self, binding: Binding) -> Payloads:
        return self._questions.payloads(binding)

    def expected_lines(self) -> int | None:
        return self._questions.expected_lines()

    def is_whole(self) -> bool:
        return self._questions.is_whole()

    def own_columns(self) -> frozenset[str] | None:
        return self._questions.own_columns()

    def describe(self, summary: Summary) -> Summary:
        return summary.with_retries(target_calls=self._caller.repeated if self._caller else 0)

    def _refuse_old_context(self) -> None:
        """An agent that says what it retrieved is never graded on what the dataset holds."""
        views = self._binding.views
        is_read = CONTEXT in views.columns or CONTEXT in views.under_sample
        if is_read and CONTEXT in self._parts and self._with_old_context:
            message = (
                f"the target gives `{CONTEXT}`, but left it out of"
                f" {count(self._with_old_context, 'answer')}, where the dataset's would be graded"
            )
            hint = (
                f"return `{CONTEXT}` in every reply, even if it is empty; to keep these answers,"
                f' rename the column (`[columns] earlier = "{CONTEXT}"`) and use `--answers`'
            )
            self._binding.suite.refuse([Problem("E542", message, hint, ("target",))])

    def _advance(self, calls: int) -> None:
        self._ended += calls
        self._listener.progress("Answering", self._ended, self.expected_lines())

    def _lines(self) -> Iterator[Line]:
        return (line for block in self._questions.blocks() for line in lines_of(block))

    def _needs_call(self, line: Line) -> bool:
        return self._caller is not None and not line.fault and line.position not in self._log

    def _from_log(self, line: Line) -> Line:
        if line.fault:
            return line
        if reply := self._log.get(line.position):
            return self._with_reply(line, reply)
        if self.is_asked_later:
            return line
        return _failed(line, "the run whose answers these are has none for this row")

    async def _ask(self, line: Line) -> Line:
        assert self._caller is not None
        row = orjson.loads(line.json)
        try:
            reply = await self._caller.reply(self._target.conversation(row), without_reply(row))
        except TargetError as error:
            self.failed_calls += 1
            return _failed(line, error.message)
        finally:
            self._advance(1)
        if self._target.is_hosted:
            reply = reply.as_hosted()
        given = question_of(self._target, row), row_hash(row) if self._caller.gives_row else ""
        self._log.put(SavedAnswer(line.position, reply, line.id, *given))
        return self._with_reply(line, reply)

    def _with_reply(self, line: Line, reply: Reply) -> Line:
        row = orjson.loads(line.json)
        filled = self._binding.views.with_new_reply(row, self._target.conversation(row), reply)
        self._parts |= reply.parts
        is_stored = row.get(CONTEXT) and row[CONTEXT] != self._binding.suite.defaults.get(CONTEXT)
        if is_stored and CONTEXT not in reply.fields:
            self._with_old_context += 1
        answer = Answer(reply.text, reply.seconds, reply.tokens)
        fault = self._binding.lacking(filled)
        return replace(line, json=orjson.dumps(filled), answer=answer, fault=fault)


def question_of(target: Target, row: Json) -> str:
    """Return a hash of what the target is asked. A reply in the row counts if `input` names it."""
    for columns in (without_reply(row), row):
        with suppress(TargetError):
            asked = orjson.dumps(target.conversation(columns), option=orjson.OPT_SORT_KEYS)
            return xxh3_128_hexdigest(asked)
    return ""


def row_hash(row: Json) -> str:
    """Return a hash of what a function gets as its `row`."""
    return xxh3_128_hexdigest(orjson.dumps(without_reply(row), option=orjson.OPT_SORT_KEYS))


def _failed(line: Line, cause: str) -> Line:
    row = without_reply(orjson.loads(line.json)) | {"sample": {"error": cause}}
    return replace(line, json=orjson.dumps(row), fault=f"the target call failed: {cause}")
