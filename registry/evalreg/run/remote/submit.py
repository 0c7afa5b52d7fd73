"""Sending rows to the project: inline, uploaded, or split over several runs."""

from __future__ import annotations

import hashlib
import os
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.catalog.stamp import KEY, SUITE, Provenance
from evalreg.context import Context
from evalreg.datasets.block import Line
from evalreg.foundation.definition import Json, digest_of
from evalreg.foundation.scratch import scratch_folder
from evalreg.run.remote.creating import create_once, find_keyed, find_or_create_eval, keyed_eval
from evalreg.run.sources.base import RowSource
from evalreg.run.state import RunState, SubmittedRun
from evalreg.store.run_folder import RunFolder
from evalreg.suite.binding import Binding
from evalreg.suite.payloads import eval_payload, file_source, inline_source, run_payload

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

#: The service's limit on one run.
MAX_RUN_ROWS = 100_000


@dataclass(frozen=True)
class SentRows:
    """A run in the project, with the position of each line that it carries."""

    part: SubmittedRun
    binding: Binding
    positions: Sequence[int]


class Submitter:
    """Creates the evals and runs of one saved run, each at most once."""

    def __init__(self, context: Context, state: RunState, folder: RunFolder) -> None:
        self._project, self._listener = context.project(), context.listener
        self._state, self._folder = state, folder
        self._stamp = Provenance.of(context.root, os.environ).metadata({SUITE: state.suite})
        self._evals: dict[str, str] = {}
        #: Whether `send` may start a run, or only finds those that were started.
        self.may_create = True

    def send(
        self,
        binding: Binding,
        source: RowSource,
        lines: Iterable[Line],
        label: str = "",
        file_id: str | None = None,
    ) -> list[SentRows]:
        """Send some of the source's lines. `file_id` is a registered dataset of just these."""
        evaluation = eval_payload(binding, source.blocks())

        def payload(file: Path, digest: str, name: str) -> Json:
            with file.open("rb") as written:
                rows = file_source(file_id) if file_id else inline_source(binding, written)
            if rows is None:
                uploaded = self._project.datasets.upload(f"evalreg-{digest[:32]}", "1", file)
                rows = file_source(uploaded)
            return run_payload(binding, rows) | {"name": name}

        sent: list[SentRows] = []
        remaining = iter(lines)
        with scratch_folder() as scratch:
            file = scratch / "rows.jsonl"
            while True:
                positions, digest = _write(islice(remaining, MAX_RUN_ROWS), file)
                if not positions:
                    return sent
                number = f"part {len(sent) + 1}" if sent else ""
                about = ", ".join(filter(None, [label, number]))
                name = f"{binding.suite.name} ({about})" if about else binding.suite.name
                build = partial(payload, file, digest, name)
                known = self._part(f"{about} {digest}")
                if not (self.may_create or (known and known.run_id)):
                    return sent
                part = self.run(f"{about} {digest}", binding, evaluation, build)
                sent.append(SentRows(part, binding, positions))

    def run(
        self, label: str, binding: Binding, evaluation: Json, payload: Callable[[], Json]
    ) -> SubmittedRun:
        """Return the run that `label` names, creating it and its eval unless they exist."""
        evals, key = self._project.evals, digest_of([self._state.id, label])
        if (part := self._part(label)) is None:
            part = SubmittedRun(key, self._eval(binding, evaluation))
            self._state.parts.append(part)
            self._save()
        elif not part.run_id:
            part.run_id = find_run(self._project, part)
        if not part.run_id:
            body = payload() | {"metadata": self._stamp | {KEY: key}}
            part.run_id = create_once(
                self._project,
                lambda: evals.create_run(part.eval_id, body),
                lambda: find_run(self._project, part),
            )
            self._listener.note(f"Started run {part.run_id} of eval {part.eval_id}")
            self._save()
        return part

    def _part(self, label: str) -> SubmittedRun | None:
        key = digest_of([self._state.id, label])
        return next((each for each in self._state.parts if each.key == key), None)

    def _save(self) -> None:
        self._state.save(self._folder)
        self._folder.save(self._state.pending_summary(self._folder))

    def _eval(self, binding: Binding, payload: Json) -> str:
        keyed = keyed_eval(binding, payload)
        if (key := keyed["metadata"][KEY]) not in self._evals:
            self._evals[key] = find_or_create_eval(
                self._project, keyed, self._stamp, self._listener
            )
        return self._evals[key]


def find_run(project: Project, part: SubmittedRun) -> str | None:
    """Return the id of a part's run, if it was created but we never heard back."""
    return find_keyed(project.evals.list_runs(part.eval_id), part.key)


def _write(lines: Iterable[Line], path: Path) -> tuple[Sequence[int], str]:
    """Write the lines, and return their positions and the file's SHA-256."""
    positions = array("I")
    with path.open("w+b") as file:
        for line in lines:
            positions.append(line.position)
            file.write(line.json.strip() + b"\n")
        file.seek(0)
        return positions, hashlib.file_digest(file, "sha256").hexdigest()
