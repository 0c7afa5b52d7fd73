"""What follows a project's first run: grading a hosted target's answers, and mending errors."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from evalreg.context import Context
from evalreg.datasets.block import Block, Line
from evalreg.foundation.text import count
from evalreg.grading.scorer import Scorer
from evalreg.run.local import grader_of
from evalreg.run.prepare import PreparedRun
from evalreg.run.remote.collect import Collector
from evalreg.run.remote.submit import SentRows, Submitter
from evalreg.run.result_store import GradedLine, ResultStore
from evalreg.store.result import errored
from evalreg.suite.binding import Binding

#: For each criterion. More would repeat the same traceback, and each may take a whole timeout.
MAX_TRACEBACKS = 20
#: The service's words for code that it will not run. That it runs locally then says nothing.
_SOURCE_REFUSED = "Invalid grader source"


@dataclass(frozen=True)
class FurtherRuns:
    """The runs that follow the first one. Their results go over those in the `store`."""

    run: PreparedRun
    store: ResultStore
    submitter: Submitter
    collector: Collector

    def grade_answers(self, code: Collection[str], reused: Container[int]) -> list[str]:
        """Grade a hosted target's replies with the criteria that did not go with the questions.

        Those are `code` and the readers of `messages`, and for the `reused` lines all the others
        too. Returns why the run cannot pass, if it cannot.
        """
        binding, conversations = self.run.binding, self.run.binding.deferred()
        code = [name for name in code if name not in conversations]
        graded_now = [*code, *conversations]
        others = [each.name for each in binding.criteria if each.name not in graded_now]
        for each in self.store.lines():
            self.store.put(_awaiting(graded_now, each))
        sent, groups = [], {"conversations": conversations, "code": code, "resumed": others}
        for label, names in groups.items():
            if names:
                lines = _answered(self.store.lines())
                wanted = (line for line in lines if names is not others or line.position in reused)
                sent += self._send(binding.captured(names), wanted, label)
        return [problem for each in sent for problem in self._merge(each)]

    def retry_errors(self, retries: int) -> Counter[str]:
        """Repeat failed target calls, and grade each other error again on its captured answer.

        The target's own `retries` overrides the command's for its calls. Returns how many
        `target_calls` were repeated, and how many results were `regraded`.
        """
        binding, target, asks = self.run.binding, self.run.binding.suite.target, 0
        if target and binding.is_asked_by_service:
            asks = retries if target.retries is None else target.retries
        retried: Counter[str] = Counter()
        for attempt in range(1, max(retries, asks) + 1):
            asked, sent, erring = [], [], _erring_criteria(self.store)
            if erring and attempt <= asks:
                errors = self.store.lines(only_errored=True)
                failed = (each.line for each in errors if each.line.fault)
                # Ungraded, since code that raised on these few would fail the run, and lose them.
                title = f"retry {attempt} of the target"
                asked += self._send(binding.only_asking(), failed, title)
            # One run per criterion: code that raises on every row would fail a run for all of them.
            for name in (each.name for each in binding.criteria if each.name in erring):
                if attempt <= retries:
                    lines = _regradable(binding, self.store, name)
                    title = f"retry {attempt} of {name}"
                    sent += self._send(binding.captured([name]), lines, title)
            retried += self._collect_retries(asked + sent)
            for each in self._send_new_answers(asked, attempt):
                self._merge(each)
        return retried

    def _send_new_answers(self, asked: list[SentRows], attempt: int) -> list[SentRows]:
        """Send the answers that repeated calls gave to each criterion, in a run of its own."""
        sent = []
        for name in (each.name for each in self.run.binding.criteria if asked):
            lines = (self.store.get(position) for each in asked for position in each.positions)
            title = f"{name} after retry {attempt}"
            sent += self._send(self.run.binding.captured([name]), _answered(lines), title)
        return sent

    def _collect_retries(self, sent: list[SentRows]) -> Counter[str]:
        retried: Counter[str] = Counter()
        for each in sent:
            asks_target, rows = bool(each.binding.suite.target), len(each.positions)
            retried["target_calls" if asks_target else "regraded"] += rows
            doing = "Calling the target again for" if asks_target else "Grading again"
            self.collector.listener.note(f"{doing} {count(rows, 'row')} with an error")
            self._merge(each)
        return retried

    def _merge(self, sent: SentRows) -> list[str]:
        """Put a further run's results over the earlier ones, unless that run failed."""
        with ResultStore(sent.binding) as further:
            problems = self.collector.collect(sent, self.store, further)
            for new in () if problems else further.lines():
                earlier = self.store.get(new.line.position).results
                merged = GradedLine(new.line, earlier | new.results)
                self.store.put(_awaiting(earlier, merged) if sent.binding.suite.target else merged)
        return problems

    def _send(self, binding: Binding, lines: Iterable[Line], label: str) -> list[SentRows]:
        return self.submitter.send(binding, self.run.source, lines, label)


def _answered(graded: Iterable[GradedLine]) -> Iterator[Line]:
    return (each.line for each in graded if each.line.answer and not each.line.fault)


def _awaiting(names: Iterable[str], graded: GradedLine) -> GradedLine:
    """Return the line with an error for each of these criteria, until they grade its reply."""
    waiting = errored(graded.line.fault or "it has not graded the target's reply")
    return GradedLine(graded.line, graded.results | dict.fromkeys(names, waiting))


def add_local_tracebacks(context: Context, binding: Binding, store: ResultStore) -> None:
    """Grade code's errors locally, for the traceback that the service withholds.

    A local score never replaces the error.
    """
    erring = _erring_criteria(store)
    for criterion in (c for c in binding.criteria if c.name in erring and c.is_code):
        name = criterion.name
        lines = list(islice(_regradable(binding, store, name), MAX_TRACEBACKS))
        if not lines:
            continue
        with Scorer([grader_of(context, binding, criterion)], judge=context.judge) as scorer:
            (graded,) = scorer.grade([Block.of_lines([line.json for line in lines])])
        for line, local in zip(lines, graded.results[name], strict=True):
            stored = store.get(line.position)
            outcome = f"Graded here with the pinned code:\n{local['error']}"
            if (score := local["score"]) is not None:
                if _SOURCE_REFUSED in str(stored.results[name]["error"]):
                    continue
                outcome = f"Graded here, the pinned code scores {score:g}, so suspect the service."
            error = f"{stored.results[name]['error']}\n{outcome}"
            stored.results[name] = errored(error, local["reason"])
            store.put(stored)


def _erring_criteria(store: ResultStore) -> set[str]:
    return {name for each in store.lines(only_errored=True) for name in each.errors()}


def _regradable(binding: Binding, store: ResultStore, name: str) -> Iterator[Line]:
    """Yield the lines on which a criterion errored, and whose answer we hold."""
    for each in store.lines(only_errored=True):
        has_answer = each.line.answer or not binding.suite.target
        if name in each.errors() and has_answer and not each.line.fault:
            yield each.line
