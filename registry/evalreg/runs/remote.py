"""A dataset or target run in a project: send the rows, wait, read, retry what errored, record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import orjson

from evalreg.definition import Definition, Json
from evalreg.runs.answers import failure_in
from evalreg.runs.diagnosis import diagnose
from evalreg.runs.ledger import Ledger
from evalreg.runs.local import Machine
from evalreg.runs.output_items import all_errored, read_run
from evalreg.runs.polling import run_fault, wait_for
from evalreg.runs.shipping import Shipment, ship
from evalreg.runs.submission import Submitter
from evalreg.runs.ticket import Ticket
from evalreg.suites.binding import Binding, is_code
from evalreg.suites.datasets.staging import Dataset
from evalreg.suites.payloads import eval_payload
from evalreg.suites.recorder import Recorder
from evalreg.suites.run_folder import RunFolder
from evalreg.suites.summary import Summary
from evalreg.suites.target import with_reply
from evalreg.text import count

if TYPE_CHECKING:
    from evalreg.foundry.project import Project


class RemoteRun:
    """A later process can repeat each step: a run that the ticket holds is not made again."""

    def __init__(
        self,
        project: Project,
        ticket: Ticket,
        binding: Binding,
        folder: RunFolder,
        machine: Machine,
    ) -> None:
        self._project, self._ticket, self._folder, self._machine = project, ticket, folder, machine
        self._submitter = Submitter(project, ticket, folder, machine.listener)
        self._binding = binding
        self._dataset = Dataset(folder.rows_file, folder.rows_file, ticket.rows)
        target = self._binding.suite.target
        self._hosted = bool(target and target.is_hosted)
        self._answered_here = bool(target) and not self._hosted
        self._shipments: list[Shipment] = []
        self._retried: Counter[str] = Counter(target_calls=ticket.repeated_calls)

    def submit(self) -> None:
        rows = (
            row for block in self._dataset.blocks() for row in enumerate(block.lines, block.start)
        )
        if self._answered_here:
            rows = ((index, line) for index, line in rows if not failure_in(orjson.loads(line)))
        binding = self._binding.captured() if self._answered_here else self._binding
        self._shipments = self._ship(binding, rows, file_id=self._ticket.file_id)

    def finish(self, definitions: Mapping[str, Definition], deadline: float) -> Summary:
        """Wait for what `submit` sent, and return the figures with no verdict yet."""
        with Ledger() as ledger:
            self._enter_failed_calls(ledger)
            problems = [
                p for each in self._shipments if (p := self._collect(each, ledger, deadline))
            ]
            # A run that failed or was cancelled cannot pass, so nothing more is spent on it.
            for attempt in range(1, 1 if problems else self._ticket.retries + 1):
                self._retry(ledger, attempt, deadline)
            erring = ledger.errored_criteria()
            for criterion in (c for c in self._binding.criteria if c.name in erring and is_code(c)):
                grader = self._machine.grader(criterion, definitions)
                diagnose(grader, self._regradable(ledger, criterion.name), ledger, self._machine)
            summary = self._record(ledger)
        return replace(
            summary, problems=list(dict.fromkeys(problems)), retries=dict(+self._retried)
        )

    def _ship(
        self,
        binding: Binding,
        rows: Iterable[tuple[int, bytes]],
        label: str = "",
        file_id: str | None = None,
    ) -> list[Shipment]:
        evaluation = eval_payload(binding, self._dataset)
        return ship(
            self._project, self._submitter, binding, evaluation, rows, label=label, file_id=file_id
        )

    def _enter_failed_calls(self, ledger: Ledger) -> None:
        for block in self._dataset.blocks() if self._answered_here else ():
            for index, row in enumerate(block.rows, block.start):
                if failure := failure_in(row):
                    ledger.put(index, all_errored(self._binding, failure, target_failed=True))

    def _collect(self, shipment: Shipment, ledger: Ledger, deadline: float) -> str | None:
        """Wait for a run and enter its rows. Returns why the run cannot pass, if so."""
        part, listener, rows = shipment.part, self._machine.listener, len(shipment.indices)
        fault = run_fault(wait_for(self._project, part, rows, deadline, listener))

        def items() -> Iterator[Json]:
            for done, item in enumerate(
                self._project.evals.output_items(part.eval_id, str(part.run_id))
            ):
                if done % 100 == 0:
                    listener.progress("Reading results", done, rows)
                yield item

        misjoined = read_run(
            shipment, items(), ledger, fault or "the service returned no result for this row"
        )
        return fault or misjoined

    def _retry(self, ledger: Ledger, attempt: int, deadline: float) -> None:
        """Repeat failed target calls, and grade each other error again on its captured answer."""
        erring, shipments = ledger.errored_criteria(), []
        if erring and self._hosted:
            failed = (
                (i, line)
                for i, line, entry in ledger.errored(self._dataset.blocks())
                if entry.target_failed
            )
            shipments += self._ship(self._binding, failed, f"retry {attempt} of the target")
        # One run per criterion: code that raises on every row would fail a run for all of them.
        for name in (each.name for each in self._binding.criteria if each.name in erring):
            rows = ((index, orjson.dumps(row)) for index, row in self._regradable(ledger, name))
            shipments += self._ship(
                self._binding.captured([name]), rows, f"retry {attempt} of {name}"
            )
        for shipment in shipments:
            asks_target, rows_sent = bool(shipment.binding.suite.target), len(shipment.indices)
            self._retried["target_calls" if asks_target else "regraded"] += rows_sent
            doing = "Calling the target again for" if asks_target else "Grading again"
            self._machine.listener.note(f"{doing} {count(rows_sent, 'row')} with an error")
            with Ledger() as again:
                if self._collect(shipment, again, deadline):
                    continue
                for index in shipment.indices:
                    old, new = ledger.get(index), again.get(index)
                    ledger.put(
                        index,
                        new if asks_target else replace(old, results=old.results | new.results),
                    )

    def _regradable(self, ledger: Ledger, name: str) -> Iterator[tuple[int, Json]]:
        """Yield the rows on which a criterion errored and whose answer we hold."""
        for index, line, entry in ledger.errored(self._dataset.blocks()):
            if name in entry.errors() and not entry.target_failed:
                if entry.sample:
                    yield index, with_reply(orjson.loads(line), entry.sample)
                elif not self._hosted:
                    yield index, orjson.loads(line)

    def _record(self, ledger: Ledger) -> Summary:
        with Recorder(self._binding, self._folder) as recorder:
            for block in self._dataset.blocks():
                entries = ledger.entries(block)
                columns = {
                    c.name: [each.results[c.name] for each in entries]
                    for c in self._binding.criteria
                }
                answers = None
                if self._binding.suite.target:
                    samples = (
                        (e.sample or {}) if self._hosted else row["sample"]
                        for e, row in zip(entries, block.rows, strict=True)
                    )
                    answers = [sample.get("output_text") for sample in samples]
                recorder.add(block, columns, answers)
        return recorder.summary(self._ticket.dataset)
