"""`run.json`: what was sent to which project."""

import json
import tomllib
import uuid
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Self

from evalreg.context import Context
from evalreg.definition import Json
from evalreg.diagnostics import display
from evalreg.errors import EvalregError
from evalreg.files import Document, read_json, refuse, write_atomically
from evalreg.kinds.mapping import RunInputs
from evalreg.lock import Lock
from evalreg.results.run_folder import RunFolder
from evalreg.results.summary import ChosenBy, Pending, Summary
from evalreg.run.evaluators import fetched_evaluators
from evalreg.run.options import RunOptions, Selection
from evalreg.run.origin import Origin, origin_of
from evalreg.run.prepare import PreparedRun, select, supplied_run
from evalreg.run.sources.saved import SavedRows
from evalreg.suite.binding import bind
from evalreg.suite.spec import SuiteSpec
from evalreg.verdict.baseline import Baseline
from evalreg.verdict.comparison import open_baseline

STATE_VERSION = 1


@dataclass
class SubmittedRun:
    """One run in the project. It is noted before it is sent, and found again by its `key`."""

    key: str
    eval_id: str
    run_id: str | None = None
    report_url: str | None = None


@dataclass
class RunState:
    """What `run.json` holds: enough for any later process to finish the run.

    The suite and its pins are copies, so that editing either changes no run under way.
    """

    id: str
    environment: str | None
    suite: str
    suite_file: str
    suite_text: str
    only: list[str]
    lock: Json
    judge: str | None
    retries: int
    baseline: str | None = None
    dataset: str = ""
    rows: int = 0
    columns: list[str] | None = None
    #: The registered dataset that holds exactly these rows, if there is one.
    file_id: str | None = None
    repeated_calls: int = 0
    trials: int = 1
    #: With `columns`, the fields of `RunInputs` that the criteria were bound to.
    reply_parts: list[str] | None = None
    only_words: bool = False
    #: Who answers, which an option may have changed from what the suite says. Empty if nobody.
    target: dict[str, str] | None = None
    origin: Origin = field(default_factory=Origin)
    baseline_chosen_by: ChosenBy = "name"
    #: How far back a run over traces looks.
    since: str | None = None
    parts: list[SubmittedRun] = field(default_factory=list)

    @classmethod
    def of(cls, context: Context, run: PreparedRun, options: RunOptions) -> Self:
        """Return the state of a run that has yet to be sent."""
        suite = run.suite
        pins = {name: run.binding.evaluators[name].pin for name in suite.evaluators}
        return cls(
            id=uuid.uuid4().hex,
            environment=context.environment.name,
            suite=suite.name,
            suite_file=suite.document.path.name,
            suite_text=suite.document.text,
            only=list(suite.criteria),
            lock=replace(context.lock, pins=pins).to_dict(),
            judge=context.judge_name,
            retries=options.retries,
            dataset=run.source.name,
            trials=suite.trials,
            since=options.since,
            target=suite.target.who if suite.target else {},
            origin=origin_of(context, suite, options),
        )

    @classmethod
    def load(cls, folder: RunFolder) -> Self:
        """Read the state. Keys that a later release adds are passed over."""
        path = folder.state_file
        if not path.exists():
            message = f"{display(folder.path)} was scored here, and has no run in a project"
            raise EvalregError(message, "show it with `evalreg report`")
        data = read_json(path).data
        try:
            if data["ticket_version"] > STATE_VERSION:
                refuse("E011", "a newer evalreg started this run", "upgrade evalreg", path)
            parts = [SubmittedRun(**_known(SubmittedRun, part)) for part in data["parts"]]
            origin = Origin(**_known(Origin, data.get("origin", {})))
            return cls(**_known(cls, data | {"parts": parts, "origin": origin}))
        except (AttributeError, KeyError, TypeError):
            refuse("E013", "is damaged", "run the suite again", path)

    def note_inputs(self, inputs: RunInputs) -> None:
        self.columns, self.only_words = sorted(inputs.columns or ()), inputs.only_words
        self.reply_parts = None if inputs.parts is None else sorted(inputs.parts)

    def note_baseline(self, baseline: Baseline | None) -> None:
        if baseline:
            self.baseline = str(baseline.path.resolve())
            self.baseline_chosen_by = baseline.chosen_by

    def noted_baseline(self) -> Baseline | None:
        """Return the baseline that was chosen when the run started, if there was one."""
        if self.baseline is None:
            return None
        baseline = open_baseline(Path(self.baseline))
        baseline.chosen_by = self.baseline_chosen_by
        return baseline

    def save(self, folder: RunFolder) -> None:
        data = {"ticket_version": STATE_VERSION, **asdict(self)}
        write_atomically(folder.state_file, json.dumps(data, indent=2) + "\n")

    def pinned(self, folder: RunFolder) -> Lock:
        return Lock.parse(json.dumps(self.lock), folder.state_file)

    def suite_spec(self) -> SuiteSpec:
        document = Document(Path(self.suite_file), self.suite_text, tomllib.loads(self.suite_text))
        whole = SuiteSpec.of(document)
        chosen = Selection(
            tuple(self.only), self.origin.limit, target=self.target or {}, since=self.since
        )
        suite = select(Path(), whole if self.since else whole.on_rows(), chosen)
        return replace(
            suite, trials=self.trials, target=None if self.target == {} else suite.target
        )

    def prepared(self, context: Context, folder: RunFolder) -> PreparedRun:
        """Return the run as it was prepared, once its pins are seen to hold."""
        suite = self.suite_spec()
        evaluators = fetched_evaluators(context, suite, self.pinned(folder))
        if suite.red_team or suite.monitor:
            return supplied_run(suite, evaluators, self.judge, self.since)
        parts = None if self.reply_parts is None else set(self.reply_parts)
        inputs = RunInputs(set(self.columns or ()), bool(suite.target), parts, self.only_words)
        binding = bind(suite, evaluators, inputs, self.judge)
        return PreparedRun(binding, SavedRows(folder, binding, self.dataset))

    def pending_summary(self, folder: RunFolder) -> Summary:
        """Return the summary of a run that has not been collected."""
        pending: Pending = {
            "folder": display(folder.path),
            "eval_id": self.parts[0].eval_id if self.parts else None,
            "run_ids": [part.run_id for part in self.parts if part.run_id],
        }
        summary = Summary(self.suite, None, self.rows, pending=pending, folder=folder.path)
        return self.origin.stamp(replace(summary, trials=self.trials))


def _known(cls: type, data: Json) -> Json:
    return {each.name: data[each.name] for each in fields(cls) if each.name in data}
