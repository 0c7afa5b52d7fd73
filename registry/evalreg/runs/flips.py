"""What a change to an evaluator does to the verdicts on a suite's rows."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evalreg.definition import Definition
from evalreg.runs import DEFAULT_RETRIES
from evalreg.runs.local import Machine, call_target, record, scorer_for
from evalreg.suites.answer_places import answer_places
from evalreg.suites.binding import bind
from evalreg.suites.comparison import compare
from evalreg.suites.preparation import prepare
from evalreg.suites.run_folder import RunFolder
from evalreg.suites.suite import Suite
from evalreg.suites.summary import Comparison


def flipped_verdicts(
    suite: Suite,
    old: Mapping[str, Definition],
    new: Mapping[str, Definition],
    source: Path,
    machine: Machine,
) -> Comparison:
    """Grade the same rows and answers with old and new content, for the criteria that changed."""
    changed = [
        name
        for name, wanted in suite.criteria.items()
        if (before := old.get(wanted.evaluator))
        and (after := new.get(wanted.evaluator))
        and before.digest != after.digest
    ]
    if not changed:
        return Comparison("the old content", 0, 0, 0, {}, [])
    suite = suite.only(changed)
    old, new = ({name: side[name] for name in suite.evaluators} for side in (old, new))
    # Both sides grade the same rows, so these must hold the answer where either one reads it.
    old_places = {f"old {name}": each for name, each in answer_places(old.values()).items()}
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        now, then = RunFolder(Path(first)), RunFolder(Path(second))
        pins = {name: each.pin(None) for name, each in new.items()}
        binding, dataset = prepare(
            suite,
            pins,
            source,
            now.rows_file,
            judge=machine.judge_name,
            places=answer_places(new.values()) | old_places,
        )
        if suite.target:
            call_target(binding, dataset, machine, DEFAULT_RETRIES)
        earlier = bind(
            suite,
            {name: each.pin(None) for name, each in old.items()},
            dataset.columns,
            machine.judge_name,
        )
        for bound, definitions, folder in ((earlier, old, then), (binding, new, now)):
            with scorer_for(bound, definitions, dataset, machine) as scorer:
                folder.save(record(bound, scorer, dataset.blocks(), folder, source.name))
        return replace(compare(now.summary(), now.records(), then), baseline="the old content")
