"""Waiting for a run in the project, and joining its output items to the lines that were sent."""

from collections.abc import Iterator
from dataclasses import replace

import orjson

from evalreg.context import Context
from evalreg.datasets.block import Answer, Line
from evalreg.foundation.definition import Json
from evalreg.foundation.text import count
from evalreg.grading.entries import (
    as_object,
    as_objects,
    entries_by_name,
    error_in,
    results_in,
    total_of,
)
from evalreg.kinds.mapping import resolve
from evalreg.reply import Reply, UnreadableReplyError
from evalreg.reply.endings import tokens_in
from evalreg.reply.stored import read_sample
from evalreg.run.bill import Bill
from evalreg.run.remote.polling import run_fault, wait_for
from evalreg.run.remote.submit import SentRows
from evalreg.run.result_store import GradedLine, ResultStore
from evalreg.run.sources.target import question_of
from evalreg.run.state import SubmittedRun
from evalreg.store.result import Result, errored
from evalreg.suite.binding import Binding
from evalreg.targets.answer_log import AnswerLog, SavedAnswer


class Collector:
    """Reads runs back. `deadline` is on the monotonic clock.

    The calls that they made go on the `bill`, and a hosted target's answers into `log`.
    """

    def __init__(
        self, context: Context, deadline: float, bill: Bill, log: AnswerLog | None
    ) -> None:
        self._bill, self._log = bill, log
        self._project, self._deadline = context.project(), deadline
        self.listener = context.listener
        self.warnings: list[str] = []

    def wait_for(self, part: SubmittedRun, rows: int | None) -> Json:
        return wait_for(self._project, part, rows, self._deadline, self.listener)

    def items(self, part: SubmittedRun, rows: int) -> Iterator[Json]:
        items = self._project.evals.output_items(part.eval_id, str(part.run_id), rows)
        for done, item in enumerate(items):
            if done % 100 == 0:
                self.listener.progress("Reading results", done, rows)
            yield item

    def weigh_error(self, ended: Json, *, is_whole: bool) -> str | None:
        """Return a completed run's error as a fault. If every row came back, it only warns.

        The service has reported errors in its own bookkeeping on runs that graded every row.
        """
        error = error_in(ended)
        if error and is_whole:
            self.warnings.append(f"the run graded every row, but reported an error: {error}")
        return f"the run ended as `completed`: {error}" if error and not is_whole else None

    def collect(
        self, sent: SentRows, lines: ResultStore, into: ResultStore | None = None
    ) -> list[str]:
        """Wait for a run, and store what it says of each of `lines` that was sent.

        Returns why the run cannot pass, if it cannot.
        """
        results, positions = into or lines, sent.positions
        ended = self.wait_for(sent.part, len(positions))
        fault = run_fault(ended)
        arrived, strays = bytearray(len(positions)), 0
        for item in self.items(sent.part, total_of(ended)):
            number = str(item.get("datasource_item_id"))
            if not number.isdecimal() or int(number) >= len(positions):
                strays += 1
                continue
            position = positions[int(number)]
            graded = self._read(sent.binding, item, lines.get(position).line)
            results.put(_agreed(results.get(position), graded) if arrived[int(number)] else graded)
            arrived[int(number)] = True
        fault = fault or self.weigh_error(ended, is_whole=all(arrived))
        absence = fault or "the service returned no result for this row"
        for position, has_arrived in zip(positions, arrived, strict=True):
            if not has_arrived:
                results.put(GradedLine(lines.get(position).line, _errors(sent.binding, absence)))
        if strays and not fault:
            # If some items fit no row, the others may be joined wrongly too.
            fault = f"the service returned {count(strays, 'output item')} for no row that was sent"
        return [fault] if fault else []

    def _read(self, binding: Binding, item: Json, line: Line) -> GradedLine:
        """Read one output item: its target's reply, if it has one, and its results."""
        if target := binding.suite.target:
            try:
                reply = _captured(item)
                failure = _target_failure(binding, item, reply, error_in(item))
            except UnreadableReplyError as error:
                reply, failure = None, f"the target call failed: {error}"
            took = (reply.seconds, reply.tokens) if reply else (None, None)
            self._bill.add("target", 1, *took)
            if failure:
                return GradedLine(replace(line, fault=failure), _errors(binding, failure))
            line = replace(line, fault=None)
            if reply:
                row = orjson.loads(line.json)
                if self._log is not None and line.position not in self._log:
                    self._log.put(
                        SavedAnswer(line.position, reply, line.id, question_of(target, row))
                    )
                line.json = orjson.dumps(
                    binding.views.with_new_reply(row, target.conversation(row), reply)
                )
                line.answer = Answer.of(reply)
        for entries in entries_by_name(item).values():
            # The entries of an evaluator with several metrics may each repeat its usage.
            tokens = (tokens_in(as_object(entry.get("sample"))) for entry in entries)
            if spent := next(filter(None, tokens), None):
                self._bill.add("judge", 1, None, spent)
        return GradedLine(line, results_in(item, binding.criteria))


def _errors(binding: Binding, message: str) -> dict[str, Result]:
    return {each.name: errored(message) for each in binding.criteria}


def _target_failure(
    binding: Binding, item: Json, reply: Reply | None, fault: str | None
) -> str | None:
    answered = reply is not None and bool(reply.text or reply.tool_calls)
    if fault and ("TARGET_INVOCATION" in fault or not answered):
        return f"the target call failed: {fault}"
    if template := _unfilled_template(binding, item):
        return f"the service sent the target `{template}` instead of the row's value"
    return None


def _unfilled_template(binding: Binding, item: Json) -> str | None:
    """Return a template that reached the target as it is. A row may quote one, too."""
    assert binding.suite.target is not None
    asked = str(as_objects(as_object(item.get("sample")).get("input")))
    row, templates = as_object(item.get("datasource_item")), binding.suite.target.templates
    values = [str(resolve(template, row)) for template in templates]
    for template in templates:
        if template in asked and not any(template in value for value in values):
            return template
    return None


def _captured(item: Json) -> Reply | None:
    row = as_object(item.get("datasource_item"))
    if (reply := read_sample(row)) is None:
        return None
    milliseconds = row.get("target_latency_ms")
    seconds = milliseconds / 1000 if isinstance(milliseconds, int | float) else None
    return replace(
        reply.as_hosted(), seconds=seconds, tokens=tokens_in(as_object(item.get("sample")))
    )


def _agreed(first: GradedLine, second: GradedLine) -> GradedLine:
    """Join two items for one row. A result counts only if both give it."""
    clash = errored("the service returned the row twice, with different results")
    results = {
        name: one if one == second.results[name] else clash for name, one in first.results.items()
    }
    return GradedLine(replace(first.line, fault=first.line.fault or second.line.fault), results)
