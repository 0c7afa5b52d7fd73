"""A suite's payloads, built offline."""

from pathlib import Path

from evalreg.context import Context
from evalreg.datasets.block import Block, block_of, lines_of
from evalreg.foundation.config import find_root
from evalreg.kinds.lock import Lock
from evalreg.run.evaluators import offline_evaluators
from evalreg.run.prepare import prepare
from evalreg.run.request import RunRequest
from evalreg.run.sources.base import ServiceRows
from evalreg.run.sources.dataset import RegisteredRows
from evalreg.run.suites import requested_suite
from evalreg.suite.payloads import Payloads, dataset_payloads, file_source, inline_source
from evalreg.suite.spec import SuiteSpec


class Suite(SuiteSpec):
    """A suite file, read with `Suite.load()`."""

    def payloads(self, lock: Lock, *, judge: str | None = None) -> Payloads:
        """Return the arguments of `evals.create` and `evals.runs.create`, offline.

        Raises `InputError` for anything in the suite or its rows that the service would refuse.
        """
        return _build(find_root(self.folder), self, lock, RunRequest(), judge)


def payload(context: Context, request: RunRequest) -> Payloads:
    selected = requested_suite(context.root, request.suite, request)
    return _build(context.root, selected, context.lock, request, context.judge_name)


def _build(
    root: Path, suite: SuiteSpec, lock: Lock, request: RunRequest, judge: str | None
) -> Payloads:
    with prepare(suite, offline_evaluators(root, suite, lock), request, judge) as run:
        source, binding = run.source, run.binding
        if isinstance(source, ServiceRows):
            return source.payloads()
        if isinstance(source, RegisteredRows):
            needs = "the registered dataset must be fetched first"
            return dataset_payloads(binding, (), file_source(source.id) if source.id else needs)
        rows = inline_source(binding, (line.json for line in source.sound_lines()))
        needs = "its rows exceed the 2 MB of a request and must be uploaded"
        return dataset_payloads(binding, map(_without_bad_rows, source.blocks()), rows or needs)


def _without_bad_rows(block: Block) -> Block:
    if not block.faults:
        return block
    return block_of([line for line in lines_of(block) if not line.fault], answered=False)
