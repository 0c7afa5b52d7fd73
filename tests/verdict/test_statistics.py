"""Each formula against scipy or statsmodels, and how often the intervals hold the truth."""

import random
from itertools import combinations

import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

from evalreg.foundation import statistics
from evalreg.foundation.statistics import Sample
from evalreg.kinds.scale import Scale
from evalreg.store.result import scored
from evalreg.verdict import clusters, scores
from evalreg.verdict.scores import Scores
from evalreg.verdict.tally import Tallies

PASS_OR_FAIL = Scale("result", 0, 1, threshold=0.5)
LIKERT = Scale("result", 1, 5, threshold=3)


def sample_of(groups):
    sample = Sample()
    for group in groups:
        sample.add_cluster(sum(group), len(group))
    return sample


@pytest.mark.parametrize(("passes", "rows"), [(0, 1), (0, 20), (18, 20), (20, 20), (421, 1000)])
def test_independent_passes_get_wilsons_interval(passes, rows):
    expected = pytest.approx(proportion_confint(passes, rows, method="wilson"), abs=1e-12)
    assert statistics.wilson(passes, rows) == expected
    assert statistics.share_interval(sample_of([row < passes] for row in range(rows))) == expected


@pytest.mark.parametrize("rows", [2, 5, 10, 11, 30, 500])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_independent_scores_get_students_interval(rows, offset):
    chance, sample = random.Random(rows), Sample()
    values = [offset + chance.random() for _ in range(rows)]
    sample.extend(values)
    expected = stats.ttest_1samp([value - offset for value in values], 0).confidence_interval()
    found = [end - offset for end in statistics.t_interval(sample)]
    assert found == pytest.approx(list(expected), abs=1e-5)


@pytest.mark.parametrize("in_memory", [10**6, 3])
def test_clusters_in_any_order_get_the_cluster_robust_error(monkeypatch, in_memory):
    for module in (clusters, scores):
        monkeypatch.setattr(module, "AT_ONCE", in_memory)
    chance = random.Random(0)
    groups = [chance.randrange(60) for _ in range(150)]
    values = [group % 3 + chance.random() for group in groups]
    sample = clusters.sample_of([*values, None, None], scores.related([*groups, 0, 99]))
    fit = OLS(values, [1] * 150).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    assert sample.standard_error == pytest.approx(fit.bse[0])
    assert statistics.t_interval(sample) == pytest.approx(tuple(fit.conf_int()[0]), abs=1e-5)


@pytest.mark.parametrize(("broke", "fixed"), [(1, 0), (5, 0), (3, 9), (7, 7), (5200, 5000)])
def test_mcnemars_test_is_exact(broke, fixed):
    expected = stats.binomtest(broke, broke + fixed).pvalue
    assert statistics.mcnemar(broke, fixed) == pytest.approx(expected)


@pytest.mark.parametrize(("broke", "fixed", "rows"), [(0, 0, 20), (3, 1, 20), (10, 25, 200)])
def test_flips_get_bonett_and_prices_interval(broke, fixed, rows):
    changes = sample_of([[-1]] * broke + [[1]] * fixed + [[0]] * (rows - broke - fixed))
    fell, rose = (broke + 1) / (rows + 2), (fixed + 1) / (rows + 2)
    error = ((fell + rose - (rose - fell) ** 2) / (rows + 2)) ** 0.5
    expected = stats.norm.interval(0.95, rose - fell, error)
    assert statistics.paired_interval(changes, 1) == pytest.approx(expected)


@pytest.mark.parametrize("passes", range(6))
def test_pass_all_and_pass_any_count_the_draws(passes):
    for k in range(1, 6):
        draws = list(combinations([trial < passes for trial in range(5)], k))
        assert statistics.pass_all(passes, 5, k) == pytest.approx(
            stats.hypergeom.pmf(k, 5, passes, k)
        )
        assert statistics.pass_any(passes, 5, k) == pytest.approx(sum(map(any, draws)) / len(draws))


def related(chance, rate, size):
    """Return passes that share a chance of their own, which makes them agree (by 0.4)."""
    own = chance.betavariate(1.5 * rate, 1.5 * (1 - rate))
    return [float(chance.random() < own) for _ in range(size)]


def coverage(scale, truth, draw, trials=1, repeats=600):
    """Return how often the mean's interval holds `truth`. `draw` gives clusters of scores."""
    held = 0
    for _ in range(repeats):
        groups = draw()
        keys = [str(key) for key, group in enumerate(groups) for _ in group[::trials]]
        scores = Scores({"x": scale}, trials)
        scores.add(keys, {"x": [scored(scale, s) for group in groups for s in group]}, keys, {})
        figures = Tallies(scores).of("x").figures()
        held += figures.mean_interval[0] <= truth <= figures.mean_interval[1]
        assert scale != PASS_OR_FAIL or figures.pass_rate_interval == figures.mean_interval
    return held / repeats


@pytest.mark.parametrize("rate", [0.42, 0.9])
@pytest.mark.parametrize(("groups", "size", "trials"), [(20, 1, 1), (10, 5, 1), (20, 5, 5)])
def test_the_interval_of_a_pass_rate_covers(rate, groups, size, trials):
    chance = random.Random(0)

    def draw():
        return [related(chance, rate, size) for _ in range(groups)]

    assert coverage(PASS_OR_FAIL, rate, draw, trials) >= 0.93


@pytest.mark.parametrize("shares", [(20, 20, 20, 20, 20), (5, 0, 0, 10, 85)])
def test_the_interval_of_a_mean_covers(shares):
    chance = random.Random(0)
    truth = sum(score * share for score, share in enumerate(shares, 1)) / 100

    def draw():
        return [[score] for score in chance.choices(range(1, 6), shares, k=20)]

    assert coverage(LIKERT, truth, draw) >= 0.93


@pytest.mark.parametrize(("groups", "size"), [(20, 1), (10, 5)])
@pytest.mark.parametrize(("breaks", "mends"), [(0.05, 0), (0.2, 0.1)])
def test_the_interval_of_a_change_covers(groups, size, breaks, mends):
    chance, held = random.Random(0), 0
    for _ in range(600):
        steps = chance.choices((-1, 1, 0), (breaks, mends, 1 - breaks - mends), k=groups)
        low, high = statistics.paired_interval(sample_of([step] * size for step in steps), 1)
        held += low <= mends - breaks <= high
    assert held / 600 >= 0.93
