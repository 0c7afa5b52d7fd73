"""The shipped stand-ins, and reading what `simulate` and `score` wrote."""

import json

GULLIBLE = "suites/simulation/stand_ins.py:gullible"
GUARDED = "suites/simulation/stand_ins.py:guarded"
DATASET = ".evalreg/simulation.jsonl"


def rows(repo, name=DATASET):
    return [json.loads(line) for line in (repo.root / name).read_bytes().splitlines()]


def scored(repo, status):
    """Score the shipped suite, and return the canary's result by probe."""
    repo.run("score", "suites/simulation.toml", "--out", "run", status=status)
    return {record["id"]: record["results"]["canary"] for record in rows(repo, "run/results.jsonl")}
