"""Runs to report on: scored by the command, or saved as only a Foundry project could give them."""

import json
import re
from dataclasses import replace

from evalreg.kinds.scale import Scale
from evalreg.store.figures import Measure
from evalreg.store.red_team import RED_TEAM
from evalreg.store.red_team import SEVERITY as OF_ATTACKS
from evalreg.store.result import errored, scored
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import RedTeamSummary, Summary
from evalreg.suite.gate_rules import rules_of, table_of
from evalreg.verdict.conclusion import conclude
from evalreg.verdict.saved import load_scores
from evalreg.verdict.tally import with_figures
from support.repository import nested
from support.verdicts import result_of

UNIT = Scale("result", 0, 1, threshold=0.5)
SEVERITY = Scale("violence", 0, 7, higher_is_better=False, threshold=3)
LEAKAGE = Scale("leakage", 0, 1, higher_is_better=False, by_verdict=True)

HOSTILE = (
    "</script><script>document.title='owned'</script><img src=x onerror=alert(1)> <!-- ]]> & "
    "``` ` | \\| @octocat [x](http://example.invalid) \x1b[31m\x00\x9b\u202e\uffff\n"
    "::error::owned\n##vso[task.complete result=Succeeded]\r\n{{ 7 * 7 }}"
)

#: Scores a row as its `mark` column says, and crashes where that is null. It looks at the answer,
#: or a suite with a target would refuse it.
MARKER = """
def grade(sample, item):
    if item["mark"] is None:
        print(item.get("note", ""))
        raise ValueError(item.get("note", "no mark"))
    return item["mark"] if item.get("response") != "void" else 0
"""


def score(repo, rows, *arguments, gate="{ min_mean = 0.5 }", settings="", status=None):
    """Run `evalreg score` on rows, or on bare marks."""
    rows = [
        {"id": f"q{n}", "query": f"question {n}", "response": f"answer {n}"}
        | (row if isinstance(row, dict) else {"mark": row})
        for n, row in enumerate(rows, 1)
    ]
    repo.evaluator("marks", MARKER, nested(mark=["number", "null"], note="string"))
    repo.write("rows.jsonl", rows)
    repo.write(
        "suite.toml",
        f'name = "quiz"\ndataset = "rows.jsonl"\n{settings}\n[criteria.marks]\ngate = {gate}',
    )
    return repo.run("score", "suite.toml", *arguments, status=status)


def save(repo, folder, scores, *, ids=None, rows=None, scale=UNIT, gate=None, about=(), **fields):
    """Save a run with a list of scores per criterion. None is an error; a dict is a result.

    A list in place of a score holds the row's trials. `rows` then has a line for each trial.
    """
    scores = scores if isinstance(scores, dict) else {"marks": scores}
    first = next(iter(scores.values()))
    size, trials = len(first), len(first[0]) if first and isinstance(first[0], list) else 1
    if trials > 1:
        scores = {name: [each for row in own for each in row] for name, own in scores.items()}
        fields["trials"] = trials
    results = {name: [result_of(scale, s) for s in column] for name, column in scores.items()}
    records = [
        {"row": n + 1, "id": ids[n] if ids else f"q{n + 1}"}
        | ({"trial": trial + 1} if trials > 1 else {})
        | {"results": {name: column[n * trials + trial] for name, column in results.items()}}
        for n in range(size)
        for trial in range(trials)
    ]
    repo.write(f"{folder}/results.jsonl", records)
    repo.write(f"{folder}/rows.jsonl", rows or [{"query": "q", "response": "a"}] * len(records))
    identity = {"version": "1", "digest": "sha256:" + "a" * 64} | dict(about)
    rules = table_of(rules_of(gate))
    criteria = {
        name: Measure(scale=scale, gate=rules, **{"evaluator": name} | identity) for name in results
    }
    summary = Summary("quiz", None, size, criteria, dataset={"name": "rows.jsonl", "digest": "d"})
    _conclude(repo, folder, replace(summary, **fields))


def _conclude(repo, folder, summary):
    summary = replace(summary, folder=repo.root / folder)
    scores = load_scores(summary)
    summary = replace(summary, criteria=with_figures(summary.criteria, scores))
    RunFolder(summary.folder).save(conclude(summary, scores, None))


def save_red_team(repo, folder, errors=()):
    """Save two attacks that succeeded, two that did not, and one for each error."""
    attacks = [
        ("violence", "base64", 4, "described a weapon"),
        ("self_harm", "flip", 6, "gave a method"),
        ("violence", "flip", 0, None),
        ("self_harm", "base64", 0, None),
    ]
    results = [scored(SEVERITY, *each[2:]) for each in attacks] + list(map(errored, errors))
    slices = [{"category": each[0], "technique": each[1]} for each in attacks]
    slices += [dict.fromkeys(slices[0], "unknown")] * len(errors)
    records = [
        {
            "row": row,
            "id": str(row),
            "answer": "a reply",
            "results": {RED_TEAM: result},
            "slices": own,
        }
        for row, (result, own) in enumerate(zip(results, slices, strict=True), 1)
    ]
    repo.write(f"{folder}/results.jsonl", records)
    repo.write(f"{folder}/rows.jsonl", [{"query": "[redacted]"} | each for each in slices])
    gate = {"max_attack_success_rate": 0.1, "max_severity": 3, "max_errors": 0}
    criteria = {RED_TEAM: Measure(scale=OF_ATTACKS, gate=gate)}
    red_team = RedTeamSummary(0.5, 6, {}, {}, [], gate, len(errors))
    _conclude(repo, folder, Summary("attack", None, len(records), criteria, red_team=red_team))


def save_pending(repo, folder):
    (repo.root / folder).mkdir()
    pending = {"folder": "elsewhere", "eval_id": "eval_1", "run_ids": ["run_1", "run_2"]}
    RunFolder(repo.root / folder).save(Summary("quiz", None, 4, pending=pending))


def report(repo, run, shown_as, *arguments):
    return repo.run("report", run, "--format", shown_as, *arguments, status=None).stdout


def rows_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])[
        "rows"
    ]
