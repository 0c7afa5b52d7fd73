"""Missing evidence never helps, and complete evidence gives the verdict that the docs describe.

Random runs go through the real recorder, the accepted file and the gates. Only the grading is
left out, so that hundreds of cases take seconds.
"""

import copy
import math
import random
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import pytest

from support.verdicts import SCALES, Bench

SEEDS = range(60)
#: The rules that an allowed error does not excuse.
OVER_ALL_ROWS = {
    "min_mean", "max_mean", "min_pass_rate", "min_pass_all", "min_pass_any", "max_regression",
    "max_errors", "max_mean_tokens", "max_p95_seconds",
}  # fmt: skip
WEIGHTS = {"up": 0.25, "down": 0.75}


@dataclass
class Case:
    suite: dict
    baseline: list[dict]
    rows: list[dict]

    @property
    def trials(self):
        return self.suite["trials"]


def draw_score(chance, name):
    low, high = SCALES[name].low or 0, SCALES[name].high or 40
    return chance.choice([low, high, high, chance.randint(4 * low, 4 * high) / 4])


def draw_rows(chance, size, trials, gaps):
    def trial(name):
        return (
            chance.choice(["error", "skipped"])
            if chance.random() < gaps
            else draw_score(chance, name)
        )

    return [
        {
            "id": f"r{n}",
            "query": f"question {n}",
            "kind": "abc"[n % 3],
            "context": str(chance.random()),
            "scores": {name: [trial(name) for _ in range(trials)] for name in SCALES},
            "tokens": [chance.randint(1, 900) for _ in range(trials)],
        }
        for n in range(size)
    ]


def draw_gate(chance, name):
    scale = SCALES.get(name, SCALES["up"])
    rules = {
        "max_mean": draw_score(chance, name) if name in SCALES else 0.5,
        "max_score": scale.high or 35,
        "min_pass_rate": chance.random(),
        "min_pass_all": chance.random(),
        "min_pass_any": chance.random(),
        "max_regression": chance.choice([0, 0.1, 0.5]),
        "max_failures": chance.randint(0, 6),
        "max_errors": chance.choice([0, 3, "100%"]),
        "max_skipped": chance.choice([0, "100%"]),
    }
    if scale.higher_is_better:
        rules |= {"min_mean": rules["max_mean"], "min_score": (scale.low or 0) + 0.25}
    return rules


def draw_case(seed, gaps):
    chance = random.Random(seed)
    size, trials = chance.randint(1, 9), chance.choice([1, 1, 3])

    def gates(name):
        return {"gate": draw_gate(chance, name), "slice_gate": draw_gate(chance, name)}

    suite = {
        "trials": trials,
        "slices": ["kind"],
        "target": {"callable": "app.py:f", "gate": {"max_mean_tokens": 450, "max_p95_seconds": 8}},
        "criteria": {name: gates(name) for name in SCALES},
        "composites": {"both": {"weights": WEIGHTS} | gates("both")},
    }
    baseline = draw_rows(chance, size, chance.choice([trials, trials + 1]), gaps)
    return chance, Case(suite, baseline, draw_rows(chance, size, trials, gaps))


def by_gate(summary):
    return {(gate.name, gate.rule, tuple(gate.slice or ())): gate for gate in summary.gates}


def is_no_better(now, before):
    if now is None or (now.passed and not before.passed):
        return False
    if now.value is None or before.value is None:
        return now.value is None
    sign = 1 if now.rule.startswith("min_") else -1
    return sign * now.value <= sign * before.value + 1e-9


def crash(chance, rows):
    """Turn some scores into errors: a grader's, or a whole failed call."""
    for row in chance.sample(rows, chance.randint(1, len(rows))):
        trial = chance.randrange(len(row["tokens"]))
        names = list(SCALES) if chance.random() < 0.5 else [chance.choice(list(SCALES))]
        if all(row["scores"][name][trial] != "skipped" for name in names):
            row["tokens"][trial] = None if names == list(SCALES) else row["tokens"][trial]
            for name in names:
                row["scores"][name][trial] = "error"


def lose(chance, rows):
    """Drop, edit, move or skip some rows, and add new ones that are as good as can be."""
    gone = chance.choice("abc") if chance.random() < 0.3 else None
    for row in list(rows):
        how = (
            "drop"
            if row["kind"] == gone
            else chance.choice(["drop", "edit", "move", "skip", "context", "", ""])
        )
        if how == "drop" and len(rows) > 1:
            rows.remove(row)
        elif how == "edit":
            row["query"] += "."
        elif how == "context":
            row["context"] = ""
        elif how == "move":
            row["kind"] = "a"
        elif how == "skip":
            trials = row["scores"][chance.choice(list(SCALES))]
            trials[chance.randrange(len(trials))] = "skipped"
    best = {"up": 1, "down": 1, "open": 1000}
    for n in range(chance.randint(0, 3)):
        scores = {name: [best[name]] * len(rows[0]["tokens"]) for name in SCALES}
        rows.append(rows[0] | {"id": f"new{n}", "scores": scores})


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.mark.parametrize(("damage", "rules"), [(crash, OVER_ALL_ROWS), (lose, {"max_regression"})])
def test_missing_evidence_improves_no_gate(bench, damage, rules):
    for seed in SEEDS:
        chance, case = draw_case(seed, gaps=seed % 2 * 0.1)
        baseline = bench.accept(case.suite, case.baseline)
        before = by_gate(bench.conclude(case.suite, case.rows, baseline))
        damaged = copy.deepcopy(case.rows)
        damage(chance, damaged)
        now = by_gate(bench.conclude(case.suite, damaged, baseline))
        for key, gate in before.items():
            assert gate.rule not in rules or is_no_better(now.get(key), gate), (
                seed,
                gate,
                now.get(key),
            )


def test_a_run_is_no_worse_than_itself(bench):
    for seed in SEEDS[:20]:
        _, case = draw_case(seed, gaps=0.15)
        summary = bench.conclude(case.suite, case.rows, bench.accept(case.suite, case.rows))
        for gate in summary.gates:
            if gate.rule == "max_regression" and gate.name != "open" and gate.value is not None:
                assert gate.value == 0, (seed, gate)


def scores_of(row, name):
    if name in SCALES:
        return row["scores"][name]
    up, down = row["scores"]["up"], row["scores"]["down"]
    return [
        round(WEIGHTS["up"] * a + WEIGHTS["down"] * (5 - b) / 4, 12)
        for a, b in zip(up, down, strict=True)
    ]


def reference(rule, name, rows, earlier):
    """Each rule as the docs word it, for rows that all have their scores."""
    if name == "target":
        tokens = sorted(each for row in rows for each in row["tokens"])
        slowest = tokens[math.ceil(0.95 * len(tokens)) - 1] / 100
        return fmean(tokens) if rule == "max_mean_tokens" else slowest
    scale = SCALES.get(name, SCALES["up"])
    sign = 1 if scale.higher_is_better else -1
    scores = [scores_of(row, name) for row in rows]
    passes = [[sign * each >= sign * scale.threshold for each in row] for row in scores]
    mean = fmean(map(fmean, scores))
    return {
        "min_mean": mean,
        "max_mean": mean,
        "min_score": min(map(min, scores)),
        "max_score": max(map(max, scores)),
        "min_pass_rate": fmean(map(fmean, passes)),
        "min_pass_all": fmean(map(all, passes)),
        "min_pass_any": fmean(map(any, passes)),
        "max_failures": sum(not all(row) for row in passes),
        "max_errors": 0,
        "max_skipped": 0,
        "max_regression": max(
            sign * (fmean(fmean(scores_of(row, name)) for row in earlier) - mean), 0
        ),
    }[rule]


def test_with_complete_evidence_each_gate_equals_the_reference(bench):
    for seed in SEEDS:
        _, case = draw_case(seed, gaps=0)
        summary = bench.conclude(case.suite, case.rows, bench.accept(case.suite, case.baseline))
        tables = case.suite["criteria"] | case.suite["composites"]
        wanted = {("target", rule, ()) for rule in case.suite["target"]["gate"]}
        for name, table in tables.items():
            wanted |= {(name, rule, ()) for rule in table["gate"]}
            wanted |= {
                (name, rule, ("kind", row["kind"]))
                for rule in table["slice_gate"]
                for row in case.rows
            }
        assert by_gate(summary).keys() == wanted
        for gate in summary.gates:
            rows, earlier = (
                [row for row in each if not gate.slice or row["kind"] == gate.slice[1]]
                for each in (case.rows, case.baseline)
            )
            value = reference(gate.rule, gate.name, rows, earlier)
            assert gate.value == pytest.approx(value), (seed, gate)
            margin = round(value - gate.limit, 9) * (1 if gate.rule.startswith("min_") else -1)
            assert gate.passed is (margin >= 0), (seed, gate)
            assert gate.passed or gate.rows, (seed, gate)
        assert summary.passed is all(gate.passed for gate in summary.gates)


def test_the_order_of_rows_changes_nothing(bench):
    for seed in SEEDS[:30]:
        chance, case = draw_case(seed, gaps=0.1)
        # Rows may repeat one id and question.
        for rows in (case.baseline, case.rows):
            for row in rows[3:]:
                row |= (
                    {"id": rows[0]["id"], "query": rows[0]["query"], "kind": "a"}
                    if chance.random() < 0.4
                    else {}
                )
        seen = []
        for _ in range(2):
            summary = bench.conclude(case.suite, case.rows, bench.accept(case.suite, case.baseline))
            seen.append(
                {
                    key: (gate.value and round(gate.value, 9), gate.passed)
                    for key, gate in by_gate(summary).items()
                }
            )
            chance.shuffle(case.rows)
            chance.shuffle(case.baseline)
        assert seen[0] == seen[1], seed


def test_pass_at_k_is_taken_at_the_suites_trials_however_many_were_run(bench):
    suite = {"trials": 2, "criteria": {"up": {"gate": {"min_pass_any": 0.9}}}}
    trials = [1, 0, 0, 0, 0]
    row = {"id": "r", "query": "q", "scores": {"up": trials}}
    [gate, _] = bench.conclude(suite, [row], None).gates
    assert gate.value == pytest.approx(fmean(map(any, combinations(trials, 2))))
