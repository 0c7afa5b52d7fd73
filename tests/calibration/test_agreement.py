"""Each statistic against scipy or statsmodels, and the published figures through the command."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

from evalreg.calibration.ranks import kendall_tau, krippendorff_alpha
from evalreg.calibration.thresholds import best_threshold
from evalreg.evidence.agreement import Agreement, Confusion, corrected_rate
from evalreg.kinds.scale import Scale
from support.calibration import ONE_TO_FIVE, echo, figures, rows
from support.judge import ScriptedJudge
from support.repository import flat


def test_the_figures_and_their_intervals_are_those_of_statsmodels():
    chance = random.Random(1)
    for _ in range(100):
        cells = [chance.randint(5, 90) for _ in range(4)]
        ours, theirs = Agreement.of(Confusion(*cells)), cohens_kappa([cells[:2], cells[2:]])
        assert ours.kappa == pytest.approx(theirs.kappa)
        ends = np.clip([theirs.kappa_low, theirs.kappa_upp], -1, 1)
        assert ours.kappa_interval == pytest.approx(ends, abs=1e-6)
        for name, part, whole in (
            ("accuracy", cells[0] + cells[3], sum(cells)),
            ("tpr", cells[0], sum(cells[:2])),
            ("tnr", cells[3], sum(cells[2:])),
        ):
            assert getattr(ours, name) == part / whole
            ends = proportion_confint(part, whole, method="wilson")
            assert getattr(ours, f"{name}_interval") == pytest.approx(ends)


def test_full_agreement_on_few_labels_is_not_certain():
    assert Agreement.of(Confusion(10, 0, 0, 10)).kappa_interval == pytest.approx(
        [0.678, 1], abs=1e-3
    )


@pytest.mark.parametrize("steps", [2, 5, 10**6])
def test_kendall_tau_is_that_of_scipy(steps):
    chance = random.Random(steps)
    for size in (20, 200, 3000):
        labels = [chance.randrange(steps) for _ in range(size)]
        scores = [label + chance.randrange(steps) for label in labels]
        assert kendall_tau(labels, scores) == pytest.approx(stats.kendalltau(labels, scores)[0])


def test_a_row_with_no_score_is_out_of_order_and_a_constant_has_no_order():
    assert kendall_tau([1, 2, 3, 4], [1, 2, 3, None]) == 0
    assert kendall_tau([1, 2, 3], [5, 5, 5]) is None


def test_alpha_follows_from_the_kappa_of_fleiss_and_from_an_analysis_of_variance():
    chance = random.Random(2)
    verdicts = [tuple(chance.random() < lean for _ in range(3)) for lean in [0.2, 0.9] * 40]
    fleiss = fleiss_kappa(aggregate_raters(np.array(verdicts))[0])
    assert krippendorff_alpha(Counter(verdicts)) == pytest.approx(1 - (1 - fleiss) * 239 / 240)
    numbers = [tuple(base + chance.randrange(3) for _ in range(3)) for base in [1, 2, 3] * 20]
    ratio = stats.f_oneway(*numbers).statistic
    assert krippendorff_alpha(Counter(numbers)) == pytest.approx(1 - 179 / (59 * ratio + 120))


def test_the_corrected_rate_has_the_interval_that_its_authors_compute():
    estimate, interval = corrected_rate(0.75, 200, Confusion(36, 4, 3, 7))
    assert (estimate, *interval) == pytest.approx((0.75, 0.52029, 0.94261), abs=1e-5)
    assert corrected_rate(0.6, 200, Confusion(36, 4, 3, 7))[0] == pytest.approx(0.5)
    assert corrected_rate(0.75, 200, Confusion(40, 0, 10, 0)) is None


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_the_best_threshold_parts_the_classes(higher_is_better):
    high, low = [4, 5] * 10, [2, 3] * 10
    passes, fails = (high, low) if higher_is_better else (low, high)
    best = best_threshold(passes, fails, Scale("m", 1, 5, higher_is_better, 2), Confusion())
    assert (best.threshold, best.held_out.kappa) == (4 if higher_is_better else 3, 1)


def test_a_threshold_chosen_on_noise_gains_nothing_on_the_other_rows():
    chance, scale, kappas = random.Random(3), Scale("m", 0, 1, True, 0.5), []
    for _ in range(60):
        passes, fails = ([chance.random() for _ in range(20)] for _ in range(2))
        kappas.append(best_threshold(passes, fails, scale, Confusion()).held_out.kappa)
    # Judged on the rows that chose it, it would average about 0.17.
    assert abs(np.mean(kappas)) < 0.06


def test_the_mean_error_has_the_interval_of_scipy(repo):
    echo(repo, rows((8, 1, 2), (7, 2, 2), (9, 4, 5), (6, 5, 4)), ONE_TO_FIVE)
    errors = [1] * 17 + [0] * 7 + [-1] * 6
    found = figures(repo)
    assert found["mean_error"] == pytest.approx(np.mean(errors))
    ends = stats.ttest_1samp(errors, 0).confidence_interval()
    assert found["mean_error_interval"] == pytest.approx(ends, abs=1e-4)


def read(shared, name):
    return [json.loads(line) for line in (shared / "labels" / name).read_text().splitlines()]


def published(shared):
    return json.loads((shared / "labels/published.json").read_text())


def llmbar_picks(pair, judge):
    first, second = pair[judge]
    if judge != "gpt4_rating":
        return first, second
    if first is None or second is None or first == second:
        return 1, 2
    return (1, 1) if first > second else (2, 2)


def test_llmbar_s_accuracies_are_reproduced(repo, shared):
    wanted = published(shared)["llmbar"]
    labels = [
        {
            "response": f"{judge} {pair['id']} {order}",
            "part": f"{judge} {pair['subset']}",
            "score": {1: 1, 2: 0, None: -1}[pick],
            "label": pair["human"] == 1,
        }
        for judge in wanted
        for pair in read(shared, "llmbar.jsonl")
        for order, pick in enumerate(llmbar_picks(pair, judge))
    ]
    echo(repo, labels)
    found = figures(repo, "--by", "part")["slices"]["part"]
    assert len(found) == 25
    for part, ours in found.items():
        judge, subset = part.split()
        assert 100 * ours["accuracy"] == pytest.approx(
            wanted[judge][subset]["accuracy"], abs=1e-3
        ), part


def test_llmbar_s_judge_is_replayed_over_http_and_its_two_orders_are_two_trials(
    repo, shared, monkeypatch
):
    pairs = [each for each in read(shared, "llmbar.jsonl") if each["subset"] == "Manual"]
    picks = {each["id"]: list(each["gpt4"]) for each in pairs}
    repo.write("evaluators/pick/prompt.md", "Is the first better?\n{{response}}")
    repo.write("evaluators/pick/schema.json", flat(["response"], response="string"))
    labels = [{"response": each["id"], "label": each["human"] == 1} for each in pairs]
    repo.write("evaluators/pick/labels.jsonl", labels)
    with ScriptedJudge(monkeypatch) as judge:
        judge.answer = lambda call: 5 if picks[call.prompt.split()[4]].pop() == 1 else 1
        found = figures(repo, "--trials", 2, name="pick")
    wanted = published(shared)["llmbar"]["gpt4"]["Manual"]["positional_agreement"]
    assert 100 - 100 * found["stability"]["flip_rate"] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("judge", ["chatgpt", "beluga"])
def test_hanna_s_kendall_values_are_reproduced(repo, shared, judge):
    stories = read(shared, "hanna.jsonl")
    # Code scores from 0 to 1, and a change of scale keeps every rank.
    for index in range(6):
        labels = [
            {"response": str(story), "score": (each[judge][index] + 1) / 6, "label": ratings}
            for story, each in enumerate(stories)
            for ratings in [[(rating + 1) / 6 for rating in each["human"][index]]]
        ]
        echo(repo, labels, name=f"c{index}")
    found = repo.run("calibrate", "--json").json["evaluators"].values()
    wanted = published(shared)["hanna"]["kendall_x100"][judge]
    assert [round(100 * each["kendall_tau"]) for each in found] == wanted
    assert all(each["raters"]["alpha"] < 0.667 for each in found)
