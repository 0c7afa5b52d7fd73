"""What the pipelines ask of the commands."""

import pytest

from support.release import Portal, code, pins

CRITERION = "[criteria.tone]\n"


def test_a_linked_folder_of_suites_is_listed_once(repo):
    repo.write("suites/own.toml", CRITERION)
    repo.write("team/theirs.toml", CRITERION)
    (repo.root / "suites/team").symlink_to("../team")
    (repo.root / "team/back").symlink_to("../suites")
    assert repo.run("suites", "--kind", "template").stdout.split() == [
        "suites/own.toml",
        "suites/team/theirs.toml",
    ]


def test_suites_are_listed_by_what_they_grade(repo):
    repo.write("suites/gate.toml", f'dataset = "rows.jsonl"\n{CRITERION}')
    repo.write("suites/any.toml", CRITERION)
    repo.write("suites/team/live.toml", f'[monitor]\nagent = "support"\n{CRITERION}')
    repo.write("suites/app/settings.toml", "debug = true\ncritical = false\n")
    repo.write("suites/ruff.toml", "line-length = 100\n[monitor]\nport = 1\n")
    repo.write("suites/probes.toml", f'dataset = "../.evalreg/simulation.jsonl"\n{CRITERION}')

    kinds = {each["name"]: each["kind"] for each in repo.run("suites", "--json").json["suites"]}

    assert kinds == {"any": "template", "gate": "dataset", "live": "monitor", "probes": "template"}
    assert repo.run("suites", "--kind", "monitor").stdout == "suites/team/live.toml\n"
    assert repo.run("suites", "--kind", "red-team").stdout == ""
    for key in ("critera", "Criteria", "criterion"):
        repo.write("suites/team/typo.toml", f"[{key}.tone]\n")
        assert "suites/team/typo.toml" in repo.run("suites", status=2).stderr
    repo.write("suites/empty.toml", "")
    assert "suites/empty.toml" in repo.run("suites", status=2).stderr


def test_each_extra_is_asked_for_only_by_what_needs_it(repo):
    def extras():
        return repo.run("requirements", "--json").json["extras"]

    repo.evaluator("plain", f"import re\n{code(1.0)}")
    repo.write("suites/a.toml", 'dataset = "a.csv"\n[criteria.v]\nevaluator = "builtin.violence"\n')
    assert repo.run("requirements").stdout == ""

    repo.write(
        "evaluators/_lib/near.py",
        "def near(a):\n    from rapidfuzz import fuzz\n    return fuzz.ratio(a, a)\n",
    )
    repo.evaluator(
        "close",
        "from _lib.near import near\n\ndef grade(sample, item):\n    return near(item['response']) / 100\n",
    )
    assert extras() == ["sandbox"]
    assert "rapidfuzz==3.10.1\n" in repo.run("requirements", "--only", "extras").stdout

    repo.write(
        "suites/b.toml", 'dataset = "b.PARQUET"\n[criteria.f]\nevaluator = "builtin.f1_score"\n'
    )
    assert extras() == ["builtins", "parquet", "sandbox"]


def test_a_file_that_is_no_valid_suite_does_not_stop_the_install(repo):
    repo.write("suites/broken.toml", "[[")
    repo.write("suites/bot_settings.toml", "temperature = 0")
    repo.write("suites/gate.toml", f'dataset = "rows.parquet"\n{CRITERION}')
    assert repo.run("requirements", "--json").json["extras"] == ["parquet"]
    repo.run("suites", status=2)


def test_parquet_under_the_name_that_pandas_suggests_gets_its_extra(repo):
    repo.write("suites/gate.toml", f'dataset = "rows.parquet.gzip"\n{CRITERION}')
    assert "pyarrow" in repo.run("requirements").stdout


def test_a_callable_gets_the_nearest_requirements_within_the_repository(repo):
    def needed():
        return repo.run("requirements", "--only", "targets").stdout

    repo.git("init")
    repo.write("suites/a.toml", f'[target]\ncallable = "../app/src/bot.py:answer"\n{CRITERION}')
    repo.write("../requirements.txt", "someone-elses\n")
    assert needed() == ""
    repo.write("pyproject.toml", '[project]\ndependencies = ["flask>=3", "evalreg[parquet]"]\n')
    assert needed() == "flask>=3\n"
    file = repo.write("app/requirements.txt", "django\n")
    assert file.as_posix() in needed().removeprefix("-r ")
    repo.write("app/src/bot.py", "")
    repo.write("app/pyproject.toml", '[build-system]\nrequires = ["hatchling"]\n')
    assert [line[:2] for line in needed().splitlines()] == ["-r", "-e"]


def test_cases_that_need_a_judge_can_be_left_out_or_insisted_on(repo):
    repo.run("new", "helpful", "--type", "prompt")
    assert "0 passed, 0 failed" in repo.run("test", "--no-judge").stdout
    repo.run("new", "terms", "--like", "json_valid")
    repo.run("test")
    assert "JUDGE_MODEL_DEPLOYMENT" in repo.run("test", "--judge", status=2).stderr


@pytest.mark.parametrize("others", [("tone",), ("--from", "evaluators.lock.json")])
def test_an_upgrade_takes_no_names(repo, others):
    assert "moves every pin" in repo.run("pin", "--upgrade", *others, status=2).stderr


def test_an_upgrade_moves_just_the_outdated_pins(repo, emulator):
    portal = Portal(emulator)
    portal.create("tone")
    portal.create("length")
    repo.run("pin", "tone", "length")
    assert repo.run("pin", "--upgrade").stdout == "No pin moved\n"

    portal.create("tone", code(0.5))
    portal.create("unused")

    assert [each["name"] for each in repo.run("pin", "--upgrade", "--json").json["pins"]] == [
        "tone"
    ]
    assert pins(repo) == {"length": "1", "tone": "2"}
