"""Two scores compare only if the same grader gave them.

Each step changes some parts of a grader, or only things that are no part of it. The judge's score
depends on all that it is sent and on its model, so a reply that is wrongly reused shows.
"""

import json
import random
import zlib

import pytest

from support.repository import flat

PARTS = ("content", "mapping", "parameters", "scale", "name", "model")
HARMLESS = ("description", "order")
SETTINGS = """
description = "Edition {description}."
[metrics.result]
type = "continuous"
min_value = 0
max_value = {top}
[init_parameters]
type = "object"
properties = {{ deployment_name = {{ type = "string" }}, style = {{ type = "integer" }} }}
"""


def score_of(call):
    sent = json.dumps([call.body["messages"], call.body["model"], call.model])
    return zlib.crc32(sent.encode()) % 1000 / 100


def arrange(repo, judge, monkeypatch, state):
    """Write the grader and the suite for this many changes of each part."""
    repo.write("evaluators/tone/prompt.md", f"Rate {{{{response}}}} in way {state['content']}")
    repo.write("evaluators/tone/schema.json", flat(["response"], response="string"))
    repo.write("evaluators/tone/evaluator.toml", SETTINGS.format(top=10 + state["scale"], **state))
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", f"judge-{state['name']}")
    judge.models = [f"model-{state['model']}"]
    rows = [{"id": n, "response": f"a {n}", "draft": f"b {n}"} for n in range(3)]
    repo.write("rows.jsonl", rows[:: -1 if state["order"] % 2 else 1])
    mapping = 'mapping = { response = "{{item.draft}}" }' * (state["mapping"] % 2)
    parameters = "parameters = { style = 1 }" * (state["parameters"] % 2)
    gate = "gate = { max_regression = 9 }"
    repo.write(
        "s.toml", f'dataset = "rows.jsonl"\n[criteria.tone]\n{gate}\n{mapping}\n{parameters}'
    )


@pytest.mark.parametrize("seed", range(2))
def test_any_change_of_a_grader_parts_it_from_its_baseline_calibration_and_cache(
    repo, judge, monkeypatch, seed
):
    chance, state = random.Random(seed), dict.fromkeys(PARTS + HARMLESS, 0)
    steps = [[each] for each in state] + [chance.sample(list(state), 2) for _ in range(4)]
    judge.answer = score_of
    repo.write("evaluators/tone/labels.jsonl", [{"response": "a", "label": "pass"}])
    arrange(repo, judge, monkeypatch, state)
    repo.run("score", "s.toml", status=None)
    for changed in chance.sample(steps, len(steps)):
        repo.run("accept", "latest", status=None)
        repo.run("calibrate")
        for each in changed:
            state[each] += 1
        arrange(repo, judge, monkeypatch, state)
        paid = len(judge.asked)
        run = repo.run("score", "s.toml", "--json", status=None).json
        is_same = set(changed).isdisjoint(PARTS)

        (gate,) = (each for each in run["gates"] if each["rule"] == "max_regression")
        assert (gate["passed"], gate["value"]) == ((True, 0) if is_same else (False, None)), changed

        # Labels are graded with no mapping and no parameters.
        is_calibrated = not (state["mapping"] % 2 or state["parameters"] % 2)
        is_calibrated &= set(changed).isdisjoint({"content", "scale", "name", "model"})
        shown = run["criteria"]["tone"].get("calibration")
        assert bool(shown and not shown["differences"]) == is_calibrated, changed

        # The judge is sent no parameter, and a mapping that returns finds its own replies.
        if not set(changed).isdisjoint({"content", "scale", "name", "model"}):
            assert len(judge.asked) == paid + 3, changed
        assert run["criteria"]["tone"]["mean"] == pytest.approx(fresh_mean(judge, state)), changed


def fresh_mean(judge, state):
    """Return the mean of the scores that this very grader last gave, by the calls that it made."""
    word = "b" if state["mapping"] % 2 else "a"
    scores = {
        call.prompt: score_of(call)
        for call in judge.asked
        if call.prompt in [f"Rate {word} {n} in way {state['content']}" for n in range(3)]
        and f"0 to {10 + state['scale']}" in call.body["messages"][0]["content"]
        and call.body["model"] == f"judge-{state['name']}"
        and call.model == f"model-{state['model']}"
    }
    assert len(scores) == 3
    return sum(scores.values()) / 3


@pytest.mark.parametrize("seed", range(2))
def test_with_several_models_a_run_compares_just_if_the_team_has_accepted_those_that_scored(
    repo, judge, monkeypatch, seed
):
    """A router gives each row to the model that its answer names, and probes to any of them."""
    chance, state = random.Random(seed), dict.fromkeys(PARTS + HARMLESS, 0)
    arrange(repo, judge, monkeypatch, state)
    accepted, main = set(), None

    def routed(call):
        if call in judge.asked:
            call.model = call.prompt.split()[1]
        return 5

    judge.answer = routed
    for step in range(12):
        judge.models = chance.sample("abc", chance.choice([1, 2, 2, 3]))
        scoring = chance.choices(judge.models, k=3)
        rows = [{"id": n, "response": f"{model} {step} {n}"} for n, model in enumerate(scoring)]
        repo.write("rows.jsonl", rows)
        run = repo.run("score", "s.toml", "--json", status=None).json
        met = run["criteria"]["tone"]["judge_models"]

        assert set(scoring) <= set(met)
        assert run["passed"] == (set(scoring) <= accepted and main in judge.models), step
        if not run["passed"]:
            repo.run("accept", "latest")
            accepted = accepted | set(met) if accepted & set(met) else set(met)
            main = max(sorted(scoring), key=scoring.count)
