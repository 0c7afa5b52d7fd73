"""Other hands on a project, and short ways to say what a release test needs."""

import json
import shutil
import tomllib
from contextlib import contextmanager

import tomli_w

from evalreg.emulator.server import Emulator
from evalreg.foundation.definition import Details
from evalreg.foundry.project import Project
from evalreg.foundry.rule import RESPONSES, Rule
from evalreg.kinds import define, kind_of
from support.repository import Repository, nested

LAG = 0.06
DAY = 24 * 60 * 60


def code(score):
    return f"def grade(sample, item):\n    return {score} if item['response'] else 0.0\n"


def pins(repo, env=None):
    """Return the version that the lockfile pins for each name."""
    return {name: pin["version"] for name, pin in entries(repo, env).items()}


def entries(repo, env=None):
    return json.loads(lockfile(repo, env).read_text())["evaluators"]


def lockfile(repo, env=None):
    return repo.root / ".".join(filter(None, ["evaluators", env, "lock.json"]))


def actions(ran):
    return {step["name"]: step["action"] for step in ran.json["steps"]}


def writes(emulator):
    return [request for request in emulator.requests if request[0] != "GET"]


def lag(emulator, window=3 * LAG):
    """Switch on the service's lags, in their real order of size."""
    faults = emulator.faults
    faults.read_lag, faults.listing_lag, faults.overwrite_window = LAG / 3, LAG, window


def fresh_machine(repo):
    """Forget what a new CI runner would not have."""
    shutil.rmtree(repo.root / ".evalreg", ignore_errors=True)


class Portal:
    """What people do to a project without evalreg. It leaves no trace in `emulator.requests`."""

    def __init__(self, emulator):
        self.emulator = emulator

    @contextmanager
    def catalog(self):
        seen = list(self.emulator.requests)
        with Project(self.emulator.endpoint, self.emulator.token) as project:
            yield project.catalog
        self.emulator.requests.clear()
        self.emulator.requests.extend(seen)

    def create(self, name, text=None, schema=None, metadata=None, body=None, **details):
        schema = schema or nested(response="string")
        body = body or kind_of("code").body({}, text or code(0.25), schema)
        with self.catalog() as catalog:
            return catalog.create(define(name, body, None, Details(**details)), metadata or {})

    def delete(self, name, version):
        with self.catalog() as catalog:
            catalog.delete(name, version)

    def versions(self, name):
        """Return every version, oldest first, past the lags."""
        faults = self.emulator.faults
        lagging, faults.listing_lag = faults.listing_lag, 0
        with self.catalog() as catalog:
            found = list(catalog.versions(name))[::-1]
        faults.listing_lag = lagging
        return found

    def numbers(self, name):
        return [each.version for each in self.versions(name)]


@contextmanager
def two_projects(repo, state, monkeypatch):
    """Run a staging and a `promote_only` prod project, and name them in evalreg.toml."""
    monkeypatch.setenv("EVALREG_TOKEN", "test-token")
    with (
        Emulator(state / "staging", root=repo.root, token="test-token") as staging,
        Emulator(state / "prod", root=repo.root, token="test-token") as prod,
    ):
        config = f"""
            [environments.staging]
            endpoint = "{staging.endpoint}"

            [environments.prod]
            endpoint = "{prod.endpoint}"
            promote_only = true
        """
        repo.write("evalreg.toml", config)
        yield Portal(staging), Portal(prod)


def team(tmp_path, name, *, remote=True, like=None):
    """Return another team's repository, with the environments of the repository `like`."""
    other = Repository(tmp_path / name)
    (other.root / "evaluators").mkdir(parents=True)
    if remote:
        with_remote(other, name)
    if like:
        other.write("evalreg.toml", (like.root / "evalreg.toml").read_text())
    return other


def with_remote(repo, name):
    repo.git("init")
    repo.git("remote", "add", "origin", f"git@example.invalid:acme/{name}.git")
    repo.git("commit", "--allow-empty", "-m", "Start")


def suite(repo, *evaluators, name="release"):
    """Write a suite of one row, and return its path."""
    repo.write("rows.jsonl", [{"response": "Hello"}])
    criteria = "".join(f"[criteria.{each}]\n" for each in evaluators)
    return repo.write(f"{name}.toml", f'name = "{name}"\ndataset = "rows.jsonl"\n{criteria}')


def deprecate(repo, **reasons):
    """Make `reasons` the whole `[deprecated]` table of evalreg.toml."""
    path = repo.root / "evalreg.toml"
    tables = tomllib.loads(path.read_text()) if path.exists() else {}
    path.write_text(tomli_w.dumps(tables | {"deprecated": reasons}))


def other_tools_eval(emulator, name, version):
    """Create an eval as a script of SDK calls would, and return its id."""
    criterion = {
        "type": "azure_ai_evaluator",
        "name": name,
        "evaluator_name": name,
        "initialization_parameters": {"pass_threshold": 0.5},
    } | ({"evaluator_version": version} if version else {})
    config = {"type": "custom", "item_schema": {"type": "object"}}
    with Project(emulator.endpoint, emulator.token) as project:
        body = {"data_source_config": config, "testing_criteria": [criterion]}
        return project.evals.create_eval(body)["id"]


def rule_over(emulator, rule_id, eval_id):
    with Project(emulator.endpoint, emulator.token) as project:
        project.rules.put(Rule(rule_id, eval_id, RESPONSES, "support"))
