"""Any history of edits, releases, deletions and losses, under faults, ends in sound pins."""

import os
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from evalreg import EvalregError, Workspace
from support.release import code, fresh_machine, lockfile, two_projects
from support.repository import Repository

EXAMPLES = int(os.environ.get("EVALREG_STATEFUL_EXAMPLES", "6"))
STEPS = int(os.environ.get("EVALREG_STATEFUL_STEPS", "14"))
NAMES = ("a", "b")

names = st.sampled_from(NAMES)
environments = st.sampled_from(["staging", "prod"])
faults = st.lists(
    st.fixed_dictionaries(
        {
            "method": st.sampled_from(["POST", "POST", "GET"]),
            "outcome": st.sampled_from([503, "drop", "timeout", 500, 429, 403]),
            "times": st.sampled_from([1, 2, None]),
            "skip": st.integers(0, 2),
            "committed": st.booleans(),
        }
    ),
    max_size=2,
)


class Releases(RuleBasedStateMachine):
    def __init__(self, monkeypatch, counts):
        super().__init__()
        self.counts, self.closing = counts, ExitStack()
        home = Path(self.closing.enter_context(tempfile.TemporaryDirectory()))
        self.repo = Repository(home / "repo")
        staging, prod = self.closing.enter_context(two_projects(self.repo, home, monkeypatch))
        self.portals = {"staging": staging, "prod": prod}
        for portal in self.portals.values():
            switches = portal.emulator.faults
            switches.read_lag, switches.listing_lag, switches.overwrite_window = 0.005, 0.03, 0.06
            switches.noisy_echo, switches.largest_page, switches.hang = True, 1, 0.005
        self.contents = {name: [] for name in NAMES}
        self.earlier_locks = []
        for name in NAMES:
            self.edit(name, 0)

    @rule(name=names, content=st.integers(0, 3))
    def edit(self, name, content):
        self.counts["edit"] += 1
        self.contents[name].append(content)
        self.repo.evaluator(name, code(content / 10))

    @rule(name=names)
    def revert(self, name):
        self.counts["revert"] += 1
        self.contents[name].append(self.contents[name][-2:][0])
        self.repo.evaluator(name, code(self.contents[name][-1] / 10))

    @rule(faults=faults)
    def publish(self, faults):
        with suppress(EvalregError):
            self.release("staging", faults, Workspace.publish)
        if (path := lockfile(self.repo, "staging")).exists():
            self.earlier_locks.append(path.read_bytes())

    @rule(name=names, content=st.integers(0, 3), faults=faults)
    def merge(self, name, content, faults):
        self.edit(name, content)
        self.publish(faults)

    @rule(faults=faults, use=st.sampled_from([None, "pinned", "newest"]))
    def promote(self, faults, use):
        with suppress(EvalregError):
            self.release("prod", faults, lambda there: there.promote(source="staging", use=use))

    @rule(env=environments, name=names, back=st.integers(0, 2))
    def delete_in_portal(self, env, name, back):
        if numbers := self.portals[env].numbers(name):
            self.counts["delete"] += 1
            self.portals[env].delete(name, numbers[-1 - back % len(numbers)])

    @rule(env=environments, whole_machine=st.booleans())
    def lose_lockfile(self, env, whole_machine):
        self.counts["lost lockfile"] += 1
        lockfile(self.repo, env).unlink(missing_ok=True)
        if whole_machine:
            fresh_machine(self.repo)

    @rule(back=st.integers(0, 3))
    def merge_a_late_write_back(self, back):
        if locks := self.earlier_locks:
            self.counts["late write-back"] += 1
            lockfile(self.repo, "staging").write_bytes(locks[-1 - back % len(locks)])

    def release(self, env, faults, job):
        """Run a job under faults, and check each version that it made against the one before."""
        portal = self.portals[env]
        switches = portal.emulator.faults
        before = {name: portal.versions(name) for name in NAMES}
        for fault in faults:
            switches.fail(
                fault["method"],
                "evaluators",
                fault["outcome"],
                times=fault["times"],
                skip=fault["skip"],
                after_commit=fault["committed"] and fault["outcome"] not in (403, 429),
                retry_after=0 if fault["outcome"] == 429 else None,
            )
        try:
            with Workspace.open(self.repo.root, env=env) as workspace:
                return job(workspace)
        finally:
            self.counts[f"release to {env}"] += 1
            self.counts["failed request"] += sum(fault.hits for fault in switches.scripted)
            switches.scripted.clear()
            assert portal.emulator.overwritten == []
            for name, old in before.items():
                now = portal.versions(name)
                assert now[: len(old)] == old
                assert all(a.digest != b.digest for a, b in pairwise(old[-1:] + now[len(old) :]))
                self.counts["version"] += len(now) - len(old)

    def teardown(self):
        with self.closing:
            self.counts["history"] += 1
            staged = self.release("staging", [], Workspace.publish)
            promoted = self.release("prod", [], lambda there: there.promote(source="staging"))
            with Workspace.open(self.repo.root, env="staging") as workspace:
                assert [entry.state for entry in workspace.list()] == ["current"] * len(NAMES)
            for portal, report in zip(self.portals.values(), (staged, promoted), strict=True):
                for name in NAMES:
                    pin = report.lock.pin(name)
                    assert pin.digest == staged.lock.pin(name).digest
                    assert pin in [version.pin() for version in portal.versions(name)]


def test_any_history_ends_in_sound_pins(monkeypatch):
    counts = Counter()
    run_state_machine_as_test(
        lambda: Releases(monkeypatch, counts),
        settings=settings(max_examples=EXAMPLES, stateful_step_count=STEPS),
    )
    print(dict(sorted(counts.items())))  # noqa: T201
    assert counts["failed request"]
