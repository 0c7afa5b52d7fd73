"""A run against a baseline: what changed on its rows, and in what else the two differ."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count, quoted
from evalreg.store.grader import is_same_grader
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Change, Comparison, Summary
from evalreg.verdict.accepted import AcceptedBaseline
from evalreg.verdict.baseline import Baseline, RunBaseline, hash_columns
from evalreg.verdict.changes import Changes
from evalreg.verdict.decide import Bar
from evalreg.verdict.pairing import ABSENT
from evalreg.verdict.saved import columns_of, load_scores
from evalreg.verdict.scores import ERROR, FAIL, Scores

#: How many of the baseline's absent rows are named. All of them are counted.
MAX_ABSENT_IDS = 20
_NO_CHANGE = Change(0, None, None, None, None, None, 0, 0, [])


class Compared:
    """A saved run, paired with a baseline. `scores` is its table, if that is at hand."""

    def __init__(self, summary: Summary, baseline: Baseline, scores: Scores | None = None) -> None:
        if summary.folder and summary.folder.resolve() == baseline.path.resolve():
            message = (
                f"the baseline {display(baseline.path)} is this very run, so nothing could regress"
            )
            raise EvalregError(message, "give an earlier run as `--baseline`")
        self.summary, self.baseline, self._earlier = summary, baseline, baseline.summary
        self.pairing = baseline.pair(summary, load_scores(summary) if scores is None else scores)
        if summary.red_team:
            # Attacks of two runs share only their numbers, and a redacted question.
            self.pairing = replace(self.pairing, matches=[ABSENT] * len(self.pairing.baseline))
        #: For each measure that both have, even if another grader gave its scores.
        self.changes = {
            name: Changes(self.pairing, name)
            for name in summary.measures
            if name in self._earlier.measures
        }

    def same_scale(self, name: str) -> bool:
        return self.summary.measures[name].has_scale_of(self._earlier.measures[name])

    def same_grader(self, name: str) -> bool:
        return is_same_grader(name, self._earlier.measures, self.summary.measures)

    def bar(self) -> Bar:
        """Return what the baseline holds the run to."""
        changes = {name: each for name, each in self.changes.items() if self.same_grader(name)}
        # A previous run sets no bar, and neither a part of the rows nor traffic has every slice.
        is_cut = self.summary.partial and self.summary.partial.leaves_out_rows
        if self.baseline.chosen_by == "latest" or is_cut or "traffic" in self.summary.dataset:
            return Bar(changes)
        known = self.pairing.baseline.slices
        return Bar(changes, [each for each in self.pairing.slices if each[0] in known])

    def comparison(self) -> Comparison:
        run, earlier = self.pairing.run, self.pairing.baseline
        changes = dict.fromkeys(self.summary.measures, _NO_CHANGE)
        for name, each in self.changes.items():
            changes[name] = each.change(
                same_scale=self.same_scale(name), same_grader=self.same_grader(name)
            )
        new = [row for row, old in enumerate(self.pairing.earlier) if old == ABSENT]
        unmet = [
            run.columns[name].take(new).counts(outcome)
            for name in self.summary.measures
            for outcome in (FAIL, ERROR)
        ]
        return Comparison(
            display(self.baseline.path),
            len(run) - len(new),
            len(new),
            len(self._absent),
            changes,
            list(self._notes(has_new_rows=bool(new))),
            self.baseline.chosen_by,
            self.baseline.fingerprint(),
            earlier.trials,
            only_here_failed=sum(map(any, zip(*unmet, strict=True))),
            absent_ids=list(earlier.ids.at(self._absent[:MAX_ABSENT_IDS]).values()),
        )

    @cached_property
    def _absent(self) -> list[int]:
        return [old for old, new in enumerate(self.pairing.matches) if new == ABSENT]

    def _notes(self, *, has_new_rows: bool) -> Iterator[str]:
        yield from _run_differences(self._earlier, self.summary)
        could_pair = not (self.summary.red_team or "traffic" in self.summary.dataset)
        if has_new_rows and self._absent and could_pair:
            yield from self._why_unpaired()
        yield from self._unrecorded()
        for name, measure in self.summary.measures.items():
            if name not in self.changes:
                yield f"`{name}`: not in the baseline, so it cannot be compared"
                continue
            found = list(measure.differences(self._earlier.measures[name]))
            for each in found:
                yield f"`{name}`: {each.text}" + ", so it cannot be compared" * each.rules_out
            if not self.same_grader(name) and not any(each.rules_out for each in found):
                yield f"`{name}`: a part was graded in another way, so it cannot be compared"

    def _unrecorded(self) -> Iterator[str]:
        """Yield one note for all that the baseline does not say of its graders."""
        pairs = [(self._earlier.measures[n], self.summary.measures[n]) for n in self.changes]
        lacks = []
        if any(now.judge_models and not then.judge_models for then, now in pairs):
            lacks.append("model")
        if any(now.mapping is not None and then.mapping is None for then, now in pairs):
            lacks.append("mapping")
        if lacks:
            yield (
                f"the baseline names no {' or '.join(lacks)}, so a change there goes unseen until"
                " you accept a new run"
            )

    def _why_unpaired(self) -> Iterator[str]:
        run, earlier = self.pairing.run, self.pairing.baseline
        new_ids = {
            each for each, old in zip(run.ids, self.pairing.earlier, strict=True) if old == ABSENT
        }
        if edited := [each for each in earlier.ids.at(self._absent).values() if each in new_ids]:
            yield f"the question has changed in {count(len(edited), 'row')}: {quoted(edited, 3)}"
            return
        old, new = self.baseline.column_hashes(), hash_columns(columns_of(self.summary))
        changed = sorted({name for name, _ in old.items() ^ new.items()})
        if changed and "id" not in old.keys() | new.keys() and "query" not in changed:
            yield (
                f"the rows have no `id`, so all their columns identify them, and the runs differ in"
                f' {quoted(changed)}. Add an `id` column, or set `id = "query"` and'
                ' `query = "query"` under `[columns]`; then make a new baseline'
            )


def _run_differences(old: Summary, new: Summary) -> Iterator[str]:
    if old.suite != new.suite:
        yield f"the baseline is a run of another suite, `{old.suite}`"
    # A run that was cut has the digest of its first rows, which says nothing of the dataset.
    is_cut = new.partial and new.partial.leaves_out_rows and new.rows < old.rows
    digests = old.dataset.get("digest"), new.dataset.get("digest")
    if old.dataset and new.dataset and digests[0] != digests[1] and not is_cut:
        rows = f"{count(old.rows, 'row')} of `{old.dataset.get('name')}`"
        yield f"the baseline used another dataset: {rows}"
    if is_cut:
        yield "the run left out rows of the baseline, and a regression counts each as the worst"
    if old.partial:
        yield "the baseline is a partial run"
    if old.target and new.target and old.target != new.target:
        yield f"the target was `{old.target}`, and is now `{new.target}`"
    yield from (f"the baseline had a problem: {problem}" for problem in old.problems)
    if new.red_team:
        yield "Foundry writes new attacks for each run, so they do not pair"
    left_out = [*new.partial.criteria, *new.partial.composites] if new.partial else []
    for name in old.measures:
        if name not in new.measures and name not in left_out:
            yield f"`{name}`: only in the baseline"


def open_baseline(path: Path) -> Baseline:
    """Return the baseline at `path`, which is a run folder or an accepted file."""
    return RunBaseline(RunFolder(path)) if path.is_dir() else AcceptedBaseline(path)


def baseline_of(summary: Summary) -> Baseline | None:
    """Return the baseline that a run was compared with, unless it has since moved or changed."""
    if summary.comparison is None or summary.folder is None:
        return None
    # The path is from the folder in which the command was given.
    for start in (Path(), *summary.folder.resolve().parents):
        with suppress(EvalregError):
            baseline = open_baseline(start / summary.comparison.baseline)
            if baseline.fingerprint() == summary.comparison.fingerprint:
                baseline.load()
                return baseline
    return None
