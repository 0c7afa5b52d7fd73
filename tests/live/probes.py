"""What evalreg assumes of the service and its contract leaves open, tried on a project.

Everything is made under one throwaway name, and deleted at the end.
"""

import time
import uuid
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice

from evalreg import EvalregError, ServiceError, Workspace
from evalreg.catalog.stamp import DIGEST
from evalreg.foundation.definition import Details
from evalreg.kinds import define
from evalreg.run.remote.polling import has_ended, run_fault
from live.points import LONGEST_WAIT, Point, seconds_until
from live.rule_probes import RuleProbes
from support.repository import Repository, flat, nested
from support.service import eval_payload, inline, scores

GRADE = """
    def grade(sample, item):
        return len(item["sample"]["output_text"]) / item["full_length"]
"""
ROWS = [
    {"response": "four", "full_length": 4},
    {"response": "a", "full_length": 4},
    {"response": "raises", "full_length": 0},
]
AS_MESSAGES = {
    "asked": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
    "said": [{"role": "assistant", "content": [{"type": "text", "text": "Hello"}]}],
}
RUBRIC = {"type": "rubric", "dimensions": [{"id": "polite", "description": "The reply is polite."}]}


@dataclass
class Probes:
    repo: Repository
    workspace: Workspace
    agent: str | None = None
    name: str = field(default_factory=lambda: f"evalreg_live_{uuid.uuid4().hex[:12]}")
    #: Each version that was made, since a lagging listing could hide one from the clean-up.
    made: set = field(default_factory=set)

    @property
    def project(self):
        return self.workspace._context.project()

    @property
    def rules(self):
        return RuleProbes(self, self.agent)

    def points(self):
        """Yield each point. A probe that the service refuses is broken, and the rest go on."""
        probes = (
            self.publishing,
            self.updating,
            self.numbering,
            self.running,
            self.leaving_gaps,
            self.uploading,
            self.rubrics,
            self.connections,
            self.rules.scheduling,
            self.other_tools,
            self.rules.grading,
        )
        try:
            self.repo.evaluator(self.name, GRADE, nested(["full_length"], full_length="integer"))
            for probe in probes:
                try:
                    yield from probe()
                except EvalregError as error:
                    yield Point(f"{probe.__name__} works", False, error.message)
        finally:
            self.clean_up()

    def pinned(self):
        pin = self.workspace.lock.pin(self.name)
        found = self.project.catalog.get(pin.name, pin.version)
        if found is None:
            raise EvalregError(f"version {pin.version} of `{pin.name}` is gone")
        return found

    def create(self, definition):
        created = self.project.catalog.create(definition, {})
        self.made.add((created.name, created.version))
        return created

    def publishing(self):
        self.made.add((self.name, "1"))
        yield Point("what is published reads back with its digest", self.workspace.publish().ok)
        stored, catalog = self.pinned(), self.project.catalog
        yield Point("a version keeps its metadata", stored.metadata.get(DIGEST) == stored.digest)
        seconds_until(lambda: self.name in catalog.newest())
        listed = catalog.newest().get(self.name)
        same = bool(listed) and (listed.digest, listed.metadata) == (stored.digest, stored.metadata)
        yield Point("a listing holds the code and the metadata", same)
        age = stored.created_at and (catalog.now() - stored.created_at).total_seconds()
        on_time = age is not None and -2 < age < 2 * LONGEST_WAIT
        yield Point("`created_at` and the Date header share a clock", on_time, f"{age} s apart")
        other_case = catalog.get(self.name.upper(), stored.version)
        yield Point("names differ by letter case", None, "no" if other_case else "yes")

    def updating(self):
        before, details = self.pinned(), Details("Live check", "Safe to delete", ("quality",))
        after = self.project.catalog.update_details(self.name, before.version, details)
        expected = (details, before.digest, before.metadata)
        found = (after.definition.details, after.digest, after.metadata)
        yield Point("an update changes only the details", found == expected)

    def numbering(self):
        first, catalog, timing = self.pinned(), self.project.catalog, self.project.timing
        time.sleep(timing.overwrite_window)
        zero = first.definition.body | {"code_text": "def grade(sample, item):\n    return 0.0\n"}
        second = self.create(define(self.name, zero))
        started = time.monotonic()
        read = seconds_until(lambda: catalog.get(self.name, second.version), started)
        listed = seconds_until(lambda: self.listed()[:1] == [second.version], started)
        kept = second.version != first.version and self.pinned().digest == first.digest
        yield Point(f"a version aged {timing.overwrite_window:g} s is not overwritten", kept)
        yield Point(
            f"a read lags at most {timing.read_lag:g} s", read <= timing.read_lag, f"{read:.1f} s"
        )
        in_time = listed <= timing.listing_lag
        yield Point(f"a listing lags at most {timing.listing_lag:g} s", in_time, f"{listed:.1f} s")

    def listed(self):
        return [version.version for version in self.project.catalog.versions(self.name)]

    def running(self):
        """The newest version now scores 0, so only the pinned one gives these scores."""
        self.repo.write("rows.jsonl", ROWS)
        text = f'name = "{self.name}"\ndataset = "rows.jsonl"\n[criteria.{self.name}]\n'
        summary = self.workspace.run(self.repo.write("suite.toml", text)).to_dict()
        found = summary["criteria"][self.name]
        mean = found.get("observed_mean", found["mean"])
        yield Point("the pinned bundle runs in the sandbox", mean == 0.625, f"mean {mean}")
        counts = (found["passed"], found["failed"], found["errored"])
        yield Point("a row that raises is an error, not a 0", counts == (1, 1, 1))
        evaluations = self.evaluations()
        keyed = bool(evaluations) and all(each.get("metadata") for each in evaluations)
        yield Point("a new eval is listed first, with its metadata", keyed)
        runs = [run for each in evaluations for run in self.project.evals.list_runs(each["id"])]
        keyed = bool(runs) and all("evalreg_key" in (run.get("metadata") or {}) for run in runs)
        yield Point("runs are listed with their metadata", keyed)

    def leaving_gaps(self):
        name = f"{self.name}_gaps"
        code = 'def grade(sample, item):\n    return item.get("share", 1.0)\n'
        self.repo.evaluator(name, code, flat(response="string", share="number"))
        self.made.add((name, "1"))
        self.repo.write("gaps.jsonl", [{"response": "a", "share": 0.5}, {"response": "b"}])
        suite = f'name = "{name}"\ndataset = "gaps.jsonl"\n[criteria.{name}]\n'
        mean = (
            self.workspace.run(self.repo.write("gaps.toml", suite), publish=True)
            .criteria[name]
            .mean
        )
        yield Point("code gets an optional column that is not mapped", mean == 0.75, f"mean {mean}")

    def evaluations(self):
        recent = islice(self.project.evals.list_evals(), 100)
        return [each for each in recent if str(each.get("name")).startswith(self.name)]

    def uploading(self):
        rows, datasets = self.repo.write("upload.jsonl", ROWS), self.project.datasets
        datasets.upload(self.name, self.name[-12:], rows)
        _, copy = datasets.download(self.name, None, self.repo.root / "download")
        yield Point(
            "a dataset named by a hash reads back whole", copy.read_bytes() == rows.read_bytes()
        )

    def rubrics(self):
        sent = define(f"{self.name}_rubric", RUBRIC)
        echoed = self.create(sent)
        yield Point(
            "what is added to a rubric leaves its digest alone", echoed.digest == sent.digest
        )
        yield Point("a rubric's inputs", None, ", ".join(echoed.definition.contract.columns))

    def connections(self):
        yield Point("an absent connection gives a 404", not self.project.has_connection(self.name))

    def other_tools(self):
        """Call the rule's evaluator, which is as `new` writes it, the way `FoundryEvals` does."""
        evals, name = self.project.evals, self.rules.name
        if self.project.catalog.get(name, "1") is None:
            return
        criterion = {
            "type": "azure_ai_evaluator",
            "name": name,
            "evaluator_name": name,
            "evaluator_version": "1",
            "initialization_parameters": {"deployment_name": "none"},
            "data_mapping": {"query": "{{item.asked}}", "response": "{{item.said}}"},
        }
        lists = flat(asked="array", said="array")
        created = evals.create_eval(eval_payload(criterion, item_schema=lists) | {"name": name})
        run = evals.create_run(created["id"], {"data_source": inline([AS_MESSAGES])})
        ids = created["id"], run["id"]
        seconds_until(lambda: has_ended(evals.get_run(*ids)))
        items = list(evals.output_items(*ids))
        claim = "format 2 reads mapped messages as text, with no `pass_threshold`"
        yield Point(claim, scores(items) == [0.75], run_fault(evals.get_run(*ids)) or "")
        passed = [result.get("passed") for item in items for result in item["results"]]
        yield Point("with no `pass_threshold`, the metric's threshold decides", passed == [False])
        first = self.project._clients.call_openai(
            "GET", "/evals/{}/runs/{}/output_items/1".format(*ids)
        )
        yield Point("an output item can be read by its number", first.is_success)

    def clean_up(self):
        """Try every deletion, whichever fails."""
        project = self.project
        with ExitStack() as deletions:
            deletions.callback(unless_absent, project.datasets.delete, self.name, self.name[-12:])
            for name, version in self.made:
                deletions.callback(unless_absent, project.catalog.delete, name, version)
            for evaluation in self.evaluations():
                deletions.callback(project.evals.delete_eval, evaluation["id"])
            # The last callback runs first, and the rule must go before its eval.
            deletions.callback(self.rules.clean_up)


def unless_absent(delete, *arguments):
    try:
        delete(*arguments)
    except ServiceError as error:
        if error.status != 404:
            raise
