"""What the service refuses in a rubric or an endpoint evaluator is refused here first."""

import pytest

from evalreg import Lock
from evalreg.kinds import define
from evalreg.source.loading import load
from support.repository import flat, nested

ENDPOINT = '[endpoint]\nconnection_name = "ours"\n'


def rubric(*dimensions, top="", scoring="likert"):
    tables = "".join(
        f'[[rubric.dimensions]]\ndescription = "Kind?"\n{each}\n' for each in dimensions
    )
    return f'{top}\n[rubric]\nscoring = "{scoring}"\n{tables}'


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (rubric('id = "a"', 'id = "a"'), "two dimensions have the id `a`"),
        (rubric('id = "a"\nweight = 2', scoring="boolean"), "a boolean rubric takes no weights"),
        (rubric('id = "a"\nweight = 2', 'id = "b"'), "only some dimensions have a weight"),
        (rubric('id = "a"\nallowed = false', 'id = "b"'), "only some dimensions have `allowed`"),
        (rubric('id = "a"', top="threshold = 0.5", scoring="boolean"), "takes no threshold"),
        (rubric('id = "a"\nallowed = false'), "the service scores only as `boolean`"),
        (ENDPOINT, "needs a flat schema"),
    ],
)
def test_a_faulty_definition_is_refused(repo, settings, message):
    repo.write("evaluators/e/evaluator.toml", settings)
    if settings == ENDPOINT:
        repo.write("evaluators/e/schema.json", nested(response="string"))
    assert message in repo.run("validate", status=1).stderr


@pytest.mark.parametrize(
    "settings", ["threshold = 0.8\n" + ENDPOINT, rubric('id = "a"', top="threshold = 0.8")]
)
def test_a_folders_threshold_reaches_its_pin(repo, settings):
    repo.write("evaluators/e/evaluator.toml", settings)
    if ENDPOINT in settings:
        repo.write("evaluators/e/schema.json", flat(response="string"))
    repo.run("publish", "--env", "local")
    (metric,) = Lock.load(".evalreg/evaluators.local.lock.json").pin("e").contract.metrics.values()
    assert metric["threshold"] == 0.8


@pytest.mark.parametrize(
    ("dimension", "mode", "category"),
    [('id = "a"\nallowed = false', "boolean", "safety"), ('id = "a"', "likert", "quality")],
)
def test_a_rubric_always_names_its_scoring_mode(repo, dimension, mode, category):
    settings = rubric(dimension).replace('scoring = "likert"\n', "")
    repo.write("evaluators/e/evaluator.toml", settings)
    definition = load(repo.root).valid()["e"].definition
    assert definition.body["scoring"] == {"mode": mode}
    assert definition.details.categories == (category,)
    without_mode = {"type": "rubric", "dimensions": definition.body["dimensions"]}
    assert definition.digest == define("e", without_mode).digest
