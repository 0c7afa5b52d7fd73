"""The executor that grades in a project: send the rows, wait, read, and retry what errored."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from evalreg.datasets.block import Line
from evalreg.grading.entries import total_of
from evalreg.run.ongoing import Run
from evalreg.run.prepare import PreparedRun
from evalreg.run.remote.collect import Collector
from evalreg.run.remote.further_runs import FurtherRuns, add_local_tracebacks
from evalreg.run.remote.polling import run_fault
from evalreg.run.remote.submit import SentRows, Submitter
from evalreg.run.result_store import GradedLine, ResultStore
from evalreg.run.sources.base import ServiceRows
from evalreg.run.state import SubmittedRun
from evalreg.store.result import GradedBlock
from evalreg.store.summary import Summary
from evalreg.targets.answer_log import AnswerLog

#: How long a cancelled run may take to end.
CANCELLING_SECONDS = 60


class RemoteExecutor:
    """Grades a prepared run in the project.

    A later process can repeat each step, since a run that the state holds is not made again.
    """

    def __init__(self, run: Run, prepared: PreparedRun) -> None:
        self._context, self._state, self._folder = run.context, run.state, run.folder
        self._run, self._bill = prepared, run.bill
        self._submitter = Submitter(run.context, run.state, run.folder)
        self._store = ResultStore(prepared.binding)
        self._is_hosted = prepared.binding.is_asked_by_service
        criteria = prepared.binding.criteria
        # Code can fail a whole run, and the answers in it with that, so it grades them afterwards.
        # A run from before 0.3.0 has no request, and has sent its code with the questions.
        self._code = [each.name for each in criteria if each.is_code and run.state.request]
        #: The positions of a hosted target's answers that an earlier run gave.
        self._reused: set[int] = set()
        self._sent: list[SentRows] = []
        self._problems: list[str] = []
        self._warnings: list[str] = []
        self._retried: Counter[str] = Counter()

    def __enter__(self) -> Self:
        self._open, self._log = ExitStack(), None
        self._open.enter_context(self._store)
        if self._is_hosted and self._folder.answers_file.exists():
            self._log = self._open.enter_context(AnswerLog(self._folder.answers_file, to_add=True))
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def submit(self) -> None:
        binding, source = self._run.binding, self._run.source
        if isinstance(source, ServiceRows):
            self._submit_supplied(source)
            return
        if self._is_hosted:
            later = {*binding.deferred(), *self._code}
            at_once = {each.name for each in binding.criteria} - later
            binding = binding.only(at_once) if at_once else binding.only_asking()
        elif binding.suite.target:
            binding = binding.captured()
        self._sent = self._submitter.send(
            binding, source, self._lines_to_send(), file_id=self._state.file_id
        )

    def read_answers(self) -> None:
        """Log the answers in a cancelled run. Nothing is sent."""
        self._submitter.may_create = False
        self.submit()
        collector = Collector(
            self._context, time.monotonic() + CANCELLING_SECONDS, self._bill, self._log
        )
        for sent in self._sent:
            collector.collect(sent, self._store)

    def grade(self, deadline: float) -> Iterator[GradedBlock]:
        """Wait for what `submit` sent, and yield its rows with their results."""
        collector = Collector(self._context, deadline, self._bill, self._log)
        source = self._run.source
        self._warnings = collector.warnings
        if isinstance(source, ServiceRows):
            part = self._submit_supplied(source)
            ended = collector.wait_for(part, None)
            total, arrived = total_of(ended), 0
            for graded in source.graded(collector.items(part, total), total):
                arrived += len(graded.block.lines)
                yield graded
            is_whole = arrived >= max(total, 1)
            fault = run_fault(ended) or collector.weigh_error(ended, is_whole=is_whole)
            self._problems += [fault] if fault else []
            return
        for sent in self._sent:
            self._problems += collector.collect(sent, self._store)
        further = FurtherRuns(self._run, self._store, self._submitter, collector)
        # A run that failed or was cancelled cannot pass, so nothing more is spent on it.
        if not self._problems and self._is_hosted:
            self._problems += further.grade_answers(self._code, self._reused)
        if not self._problems:
            self._retried += further.retry_errors(self._state.retries)
        add_local_tracebacks(self._context, self._run.binding, self._store)
        yield from self._store.blocks()

    @property
    def problems(self) -> list[str]:
        """Why the runs in the project cannot pass, once `grade` has ended."""
        return list(dict.fromkeys(self._problems))

    def with_findings(self, figures: Summary) -> Summary:
        """Return the figures with the problems, warnings and retries of the runs in the project."""
        if isinstance(self._run.source, ServiceRows):
            figures = self._run.source.with_findings(figures)
        # What a failed run lacks only follows from its failure.
        figures = replace(figures, problems=self.problems or figures.problems)
        return figures.with_remarks(warnings=self._warnings).with_retries(**self._retried)

    def _submit_supplied(self, source: ServiceRows) -> SubmittedRun:
        binding, project = self._run.binding, self._context.project()
        evaluation = source.payloads().eval
        return self._submitter.run(
            source.name, binding, evaluation, lambda: source.run_payload(project)
        )

    def _lines_to_send(self) -> Iterator[Line]:
        """Put every line in the store, and yield those for the first run."""
        for line in self._run.source.lines():
            self._store.put(GradedLine(line))
            if self._is_hosted and line.answer:
                self._reused.add(line.position)
            elif not line.fault:
                yield line
