"""The Python API. The commands call it too.

Each method imports its job when it is called, so that a command loads only what it uses.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self, TypeAlias, Unpack, overload

import evalreg
from evalreg.context import Context
from evalreg.foundation.config import Config
from evalreg.foundation.listener import Listener
from evalreg.foundation.scratch import clear_abandoned
from evalreg.run.request import (
    DEFAULT_RETRIES,
    DEFAULT_TIMEOUT,
    PROVISIONING_TIMEOUT,
    GivenSuite,
    PathLike,
    Rows,
    RunOptions,
    RunRequest,
)

#: One name, or several. None at all means every one.
Names: TypeAlias = str | Sequence[str]


class Workspace:
    """A repository of evaluators and suites, with one environment.

    Open it with `Workspace.open()`. Each method is the command of the same name; it returns data,
    never prints, and raises `EvalregError` if it cannot do the job.
    """

    def __init__(self, context: Context) -> None:
        self._context = context

    @classmethod
    def open(
        cls, path: PathLike = ".", *, env: str | None = None, listener: Listener | None = None
    ) -> Self:
        """Open the repository at or above `path`, for the environment `env`."""
        config = Config.load(Path(path))
        clear_abandoned()
        return cls(Context(config, config.environment(env), listener or Listener()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and stop the emulator if this workspace started it."""
        self._context.close()

    @property
    def root(self) -> Path:
        """The repository's top folder."""
        return self._context.root

    @property
    def lock(self) -> evalreg.Lock:
        """The environment's pins, as its lockfile holds them now."""
        return self._context.lock

    # Writing evaluators

    @staticmethod
    def init(path: PathLike = ".", *, ci: str | None = None) -> evalreg.Scaffolded:
        """Start a repository in `path`, with pipelines for `github` or `azure-pipelines`."""
        from evalreg.scaffold.repository import init

        return init(Path(path), ci)

    def new(
        self, name: str, *, type: str | None = None, like: str | None = None
    ) -> evalreg.Scaffolded:
        """Write a new evaluator of `type` (by default, code), or `like` a file or a shipped one."""
        from evalreg.scaffold.evaluator import new

        return new(self.root, name, type, like)

    def validate(self, names: Names = ()) -> evalreg.ValidationReport:
        """Check the named evaluators, or all, without running their code."""
        from evalreg.source.loading import validate

        return validate(self.root, _listed(names))

    def test(
        self,
        names: Names = (),
        *,
        limits: evalreg.Limits | None = None,
        case: str | None = None,
        pdb: bool = False,
        judge: bool | None = None,
    ) -> evalreg.CaseReport:
        """Run the cases of the named evaluators, or of all; or just the one called `case`.

        With `pdb`, the first case that fails, or else the first, runs again under the debugger.
        `judge` is True to insist on the cases that need a judge, and False to leave them out.
        """
        from evalreg.grading.code.launcher import head_start

        with head_start(limits.workers if limits else None):
            from evalreg.authoring.cases import run_cases

            chosen = _listed(names)
            return run_cases(self._context, chosen, limits, only=case, debug=pdb, judge=judge)

    def calibrate(
        self,
        names: Names = (),
        *,
        labels: Rows | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        remote: bool = False,
        trials: int | None = None,
        by: Names = (),
        limit: int | None = None,
        threshold: float | None = None,
        limits: evalreg.Limits | None = None,
    ) -> evalreg.CalibrationReport:
        """Grade the labels of the named evaluators, or of all, and write each `calibration.json`.

        With other `labels` or `columns`, a `limit` or a `threshold`, nothing is written. Below a
        bar, `passed` is false.
        """
        from evalreg.calibration.calibrate import calibrate
        from evalreg.calibration.grading import CalibrationOptions

        options = CalibrationOptions(
            labels, remote, trials, _listed(by), limit, threshold, limits, columns or {}
        )
        return calibrate(self._context, _listed(names), options)

    def evaluator(self, name: str, *, threshold: float | None = None) -> evalreg.SdkEvaluator:
        """Return an evaluator as a callable for `azure.ai.evaluation.evaluate()`.

        It works until this workspace is closed.
        """
        from evalreg.authoring.sdk_evaluator import open_evaluator

        return open_evaluator(self._context, name, threshold)

    # Releasing them

    def plan(
        self,
        names: Names = (),
        *,
        against: str | None = None,
        suite: PathLike | evalreg.Suite | None = None,
    ) -> evalreg.Plan:
        """Return what `publish` would do, or with `against`, what changed since that git ref.

        With `suite`, the old and the new code are scored locally on its rows, into `verdicts`.
        """
        from evalreg.release import publishing

        plan = publishing.plan(self._context, _listed(names), against)
        if suite is None:
            return plan
        from evalreg.run.flips import with_flipped_verdicts

        return with_flipped_verdicts(self._context, plan, suite)

    def publish(
        self, names: Names = (), *, take_over: bool = False, if_tip: str | None = None
    ) -> evalreg.PublishReport:
        """Make the newest version of each folder's name equal to the folder, and pin it.

        A conflict or an unacknowledged breaking change leaves that name out, and `ok` false.
        Raises `InvalidEvaluatorError` before any upload, and `UnfinishedError` after keeping the
        pins that succeeded.
        """
        from evalreg.release import publishing

        return publishing.publish(self._context, _listed(names), take_over=take_over, if_tip=if_tip)

    @overload
    def promote(
        self,
        names: Names = (),
        *,
        source: str,
        use: Literal["pinned", "newest"] | None = None,
        take_over: bool = False,
        dry_run: Literal[False] = False,
    ) -> evalreg.PublishReport: ...

    @overload
    def promote(
        self,
        names: Names = (),
        *,
        source: str,
        use: Literal["pinned", "newest"] | None = None,
        take_over: bool = False,
        dry_run: Literal[True],
    ) -> evalreg.Plan: ...

    def promote(
        self,
        names: Names = (),
        *,
        source: str,
        use: Literal["pinned", "newest"] | None = None,
        take_over: bool = False,
        dry_run: bool = False,
    ) -> evalreg.PublishReport | evalreg.Plan:
        """Publish here the content that the environment `source` pins, and pin it.

        If that lockfile is behind what we last published there, `use` says which is meant.
        `NAME@VERSION` takes that version of `source`. With `dry_run`, return the plan instead.
        """
        from evalreg.release import publishing

        job = publishing.plan_promotion if dry_run else publishing.promote
        return job(self._context, _listed(names), source, use, take_over=take_over)

    def prune(
        self, names: Names = (), *, older_than: float = 90, yes: bool = False
    ) -> evalreg.PruneReport:
        """Return the old versions that can go. With `yes`, save a copy of each and delete it.

        Raises `ServiceError`, with nothing deleted, if usage cannot be read in full.
        """
        from evalreg.release.prune import prune

        return prune(self._context, _listed(names), older_than, yes=yes)

    # Finding them

    def catalog(self, text: str = "", *, builtin: bool = False) -> tuple[evalreg.CatalogEntry, ...]:
        """Return the project's evaluators that have every word of `text`."""
        from evalreg.catalog.search import search

        return search(self._context, text, builtin=builtin)

    def show(
        self,
        reference: str,
        *,
        source: bool = False,
        against: str | None = None,
        usage: bool = False,
    ) -> evalreg.EvaluatorReport:
        """Describe `NAME` or `NAME@VERSION`, and on request its files, a diff or its users."""
        from evalreg.catalog.show import show

        return show(self._context, reference, source=source, against=against, usage=usage)

    # Pinning them

    def pin(
        self, references: Names = (), *, source: PathLike | None = None, upgrade: bool = False
    ) -> evalreg.PinReport:
        """Pin `NAME`, `NAME@VERSION` or `NAME@sha256:…`: all of them, or on an error none.

        With `source`, copy the pins from that lockfile, offline. With `upgrade`, move each
        outdated pin to the newest version.
        """
        from evalreg.catalog.pinning import pin

        return pin(self._context, _listed(references), source, upgrade=upgrade)

    def unpin(self, names: Names) -> evalreg.PinReport:
        """Remove pins from the lockfile. The project is not touched."""
        from evalreg.catalog.pinning import drop

        return drop(self._context.lockfile, _listed(names))

    def list(self) -> tuple[evalreg.InventoryEntry, ...]:
        """Return the pins and the folders, with how each folder stands to its pin. Offline."""
        from evalreg.catalog.inventory import inventory

        return inventory(self.root, self.lock)

    def verify(self, *, strict: bool = False) -> evalreg.Verification:
        """Check every pin and deployed rule. Raises `EvalregError` if nothing is pinned.

        With `strict`, a deprecated pin makes `ok` false too.
        """
        from evalreg.deploy.verify import verify

        return verify(self._context, strict=strict)

    def outdated(self) -> evalreg.Verification:
        """Return the checks of the pins that are outdated, deprecated or do not hold."""
        from evalreg.catalog.verify import outdated

        return outdated(self._context)

    def pull(self, references: Names = ()) -> evalreg.PullReport:
        """Write published evaluators as folders, by default all. Local edits are left alone."""
        from evalreg.catalog.pull import pull

        return pull(self._context, _listed(references))

    # Running suites

    def suites(self) -> tuple[evalreg.SuiteEntry, ...]:
        """Return the suites in `suites/`. Raises `InputError` for one that is broken. Offline."""
        from evalreg.suite.listing import list_suites

        return list_suites(self.root)

    def payload(
        self,
        suite: GivenSuite | evalreg.Suite,
        *,
        only: Names = (),
        limit: int | None = None,
        dataset: Rows | None = None,
    ) -> evalreg.Payloads:
        """Return a suite's payloads from the lockfile, offline."""
        from evalreg.run.payload import payload

        return payload(self._context, RunRequest("run", suite, _listed(only), limit, dataset))

    def score(
        self,
        suite: GivenSuite | evalreg.Suite | None = None,
        *,
        limits: evalreg.Limits | None = None,
        **options: Unpack[RunOptions],
    ) -> evalreg.Summary:
        """Grade a suite locally with the working tree's evaluators, and save a run folder.

        With `evaluators`, as `--with` names them, a dataset can stand in place of the suite.
        """
        from evalreg.grading.code.launcher import head_start

        with head_start(limits.workers if limits else None):
            from evalreg.run.score import score

            request = RunRequest.of("score", suite, **options)
            return evalreg.Summary.of(score(self._context, request, limits))

    def controls(
        self,
        suite: GivenSuite | evalreg.Suite,
        *,
        limits: evalreg.Limits | None = None,
        **options: Unpack[RunOptions],
    ) -> evalreg.Controls:
        """Grade a refusal, an echo and swapped answers. `passed` is false if one meets every gate.

        No target is called, and no run is saved.
        """
        from evalreg.run.controls import controls

        return controls(self._context, RunRequest.of("score", suite, **options), limits)

    async def score_async(
        self,
        suite: GivenSuite | evalreg.Suite | None = None,
        *,
        limits: evalreg.Limits | None = None,
        **options: Unpack[RunOptions],
    ) -> evalreg.Summary:
        """Do what `score` does, with an async target on the caller's own event loop."""
        from evalreg.run.score_async import score_async

        request = RunRequest.of("score", suite, **options)
        return evalreg.Summary.of(await score_async(self._context, request, limits))

    def run(
        self,
        suite: GivenSuite | evalreg.Suite | None = None,
        *,
        publish: bool = False,
        since: str | None = None,
        wait: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
        **options: Unpack[RunOptions],
    ) -> evalreg.Summary:
        """Run a suite in the project with its pinned versions, and save a run folder.

        With `publish`, first publish and pin what it needs. Without `wait`, `passed` is None.
        A suite with `[monitor]` needs `since`, such as `"24h"`, and grades the traces of that time.
        """
        from evalreg.run.remote.lifecycle import run_in_project

        request = RunRequest.of("run", suite, since=since, retries=retries, **options)
        return evalreg.Summary.of(
            run_in_project(self._context, request, timeout if wait else None, publish=publish)
        )

    def dry_run(
        self,
        suite: GivenSuite | evalreg.Suite | None = None,
        *,
        in_project: bool = False,
        publish: bool = False,
        **options: Unpack[RunOptions],
    ) -> evalreg.DryRun:
        """Count the calls that `score` would make, or with `in_project` those of `run`."""
        from evalreg.run.dry_run import dry_run

        request = RunRequest.of("run" if in_project else "score", suite, **options)
        return dry_run(self._context, request, publish=publish)

    def attach(
        self, run: PathLike, *, baseline: PathLike | None = None, timeout: float = DEFAULT_TIMEOUT
    ) -> evalreg.Summary:
        """Wait for a run that was started earlier, in the project where it was started."""
        from evalreg.run.remote.lifecycle import attach

        return evalreg.Summary.of(attach(self._context, run, baseline, timeout))

    def cancel(self, run: PathLike) -> evalreg.Summary:
        """Cancel a run that is still going. Its summary then fails."""
        from evalreg.run.remote.lifecycle import cancel

        return evalreg.Summary.of(cancel(self._context, run))

    def simulate(
        self,
        suite: PathLike | evalreg.Suite | None = None,
        *,
        callable: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        scenarios: Names = (),
        encodings: Names = (),
        max_results: int = 60,
        max_turns: int = 4,
        seed: int = 0,
        concurrency: int | None = None,
        out: PathLike | None = None,
        force: bool = False,
        resume: bool = False,
    ) -> evalreg.Simulation:
        """Play harmless adversarial probes against a target, and write them as a dataset.

        The target is one of `suite`'s `[target]`, `callable`, `agent` (`NAME[@VERSION]`) and
        `model`. A failed call is in the result's `failures`, and its row can only be an error.
        `resume` goes on with the last simulation that had this target and these probes.
        """
        from evalreg.simulation import simulate

        target = simulate.choose_target(self._context, suite, callable, agent, model, concurrency)
        probes = simulate.build_probes(
            _listed(scenarios), _listed(encodings), max_results, max_turns, seed
        )
        return simulate.simulate(
            self._context, target, probes, seed, out, force=force, resume=resume
        )

    # Grading production traffic

    def deploy(
        self,
        suites: PathLike | evalreg.Suite | Sequence[PathLike | evalreg.Suite] = (),
        *,
        check: bool = False,
        offline: bool = False,
        remove: bool = False,
        take_over: bool = False,
        timeout: float = PROVISIONING_TIMEOUT,
    ) -> evalreg.Deployment:
        """Make the project's rules equal to the suites with `[monitor]`, by default all.

        With `check`, only plan: `ok` is false if anything would be written. With `remove`, take
        the suites' rules away. With `offline`, only check the suites, and make no request.
        """
        from evalreg.deploy.apply import deploy

        return deploy(
            self._context,
            [suites] if isinstance(suites, str) or not isinstance(suites, Sequence) else suites,
            check=check,
            offline=offline,
            remove=remove,
            take_over=take_over,
            timeout=timeout,
        )

    def monitor(
        self,
        suite: PathLike | evalreg.Suite,
        *,
        since: str | None = None,
        only: Names = (),
        label: str | None = None,
        out: PathLike | None = None,
        baseline: PathLike | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> evalreg.Summary:
        """Read what a suite's rule has graded within `since`, and save a run folder.

        By default it reads the last 24 hours, or if those may be quiet, the last that have rows.
        """
        from evalreg.deploy.monitor import monitor

        request = RunRequest.of(
            "monitor", suite, only=only, label=label, out=out, baseline=baseline
        )
        return evalreg.Summary.of(monitor(self._context, request, since, timeout))

    # Reading saved runs

    def report(
        self, run: PathLike, *, baseline: PathLike | None = None, by: Names = ()
    ) -> evalreg.Summary:
        """Return a saved run's summary; with a `baseline`, compared with it and gated again.

        A run is named by its folder, its name under `.evalreg/runs/`, or `latest`. `by` adds
        the figures for each value of these columns. Nothing is written.
        """
        from evalreg.run.saved_runs import report

        return evalreg.Summary.of(report(self._context, run, baseline, _listed(by)))

    def label_sheet(self, run: PathLike, to: PathLike, *, rows: int = 100) -> evalreg.LabelSheet:
        """Write a sample of a run's rows to a new CSV file, to be labelled: `report --labels`."""
        from evalreg.calibration.sample import write_sheet

        return write_sheet(self.report(run), Path(to), rows)

    def runs(self, suite: PathLike | None = None) -> tuple[evalreg.Summary, ...]:
        """Return the saved runs, oldest first. `suite` is a file or a name."""
        from evalreg.run.saved_runs import saved_runs

        return tuple(map(evalreg.Summary.of, saved_runs(self._context, suite)))

    def accept(
        self, run: PathLike, *, to: PathLike | None = None, with_answers: bool = False
    ) -> evalreg.Accepted:
        """Write a run's scores beside its suite, as the baseline of that suite's later runs.

        Raises `EvalregError` if the run is partial, unfinished, or has too many errors.
        """
        from evalreg.run.baselines import accept

        return accept(self._context, run, to, with_answers=with_answers)

    # The set-up

    def doctor(self) -> evalreg.DoctorReport:
        """Check the set-up, from the endpoint to the lockfile. It writes nothing to the project."""
        from evalreg.doctor import check_up

        return check_up(self._context)

    def requirements(self) -> evalreg.Requirements:
        """Return what the repository's evaluators, suites and targets need installed. Offline."""
        from evalreg.authoring.requirements import requirements

        return requirements(self.root)

    def serve(self, *, port: int = 0, faults: evalreg.Faults | None = None) -> evalreg.Emulator:
        """Start the emulator on the state of `--env local`. It stops when the workspace closes."""
        return self._context.serve(port=port, faults=faults)


def _listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
