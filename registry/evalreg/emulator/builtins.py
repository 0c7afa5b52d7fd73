"""The built-in evaluators that the emulator lists, built from the facts in `builtins.toml`."""

import tomllib
from functools import cache
from pathlib import Path

from evalreg.foundation.definition import BUILTIN_PREFIX, Json
from evalreg.foundry.wire import encode

_LISTED_AT = "2026-07-23T00:00:00.0000000+00:00"


def newest(after: str = "") -> list[tuple[str, bytes]]:
    """Return the name and catalog entry of each built-in whose name sorts after `after`."""
    return [(name, versions(name, 2**62)[0][1]) for name in _listed() if name > after]


def versions(name: str, below: int) -> list[tuple[int, bytes]]:
    """Return the numbers and entries, newest first."""
    listed = _listed().get(name)
    if listed is None:
        return []
    numbers = range(min(listed["version"], below - 1), 0, -1)
    return [(number, _encoded(name, number)) for number in numbers]


@cache
def _facts() -> Json:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _listed() -> dict[str, Json]:
    listed = _facts()["builtin"]
    return {BUILTIN_PREFIX + name: listed[name] for name in sorted(listed)}


@cache
def _encoded(name: str, number: int) -> bytes:
    facts = _listed()[name]
    if "former" in facts and number <= facts["former"]["version"]:
        kept = {key: facts[key] for key in facts.keys() - {"one_of", "levels"}}
        facts = kept | facts["former"]
    entry = _entry(name.removeprefix(BUILTIN_PREFIX), facts)
    identity = f"azureml://registries/azureml/evaluators/{name}/versions/{number}"
    return encode(entry | {"id": identity, "version": str(number)})


def _entry(name: str, facts: Json) -> Json:
    inputs = _schema(facts.get("inputs", ""), _facts()["input"])
    if "one_of" in facts:
        inputs["anyOf"] = [{"required": names.split()} for names in facts["one_of"]]
    levels = {"supported_evaluation_levels": facts["levels"].split()} if "levels" in facts else {}
    return {
        "name": BUILTIN_PREFIX + name,
        "display_name": name.replace("_", " ").capitalize(),
        "description": "",
        "metadata": {"provider": "Microsoft"},
        "created_by": "azureml",
        "created_at": _LISTED_AT,
        "modified_at": _LISTED_AT,
        "categories": facts["categories"].split(),
        "evaluator_type": "builtin",
        **levels,
        "definition": {
            "type": facts.get("type", "code"),
            "code_text": None,
            "data_schema": inputs,
            "init_parameters": _schema(facts.get("parameters", ""), _facts()["parameter"]),
            "metrics": {metric: _metric(scale) for metric, scale in facts["metrics"].items()},
        },
    }


def _schema(words: str, known: Json) -> Json:
    """Read `name`, `name:variant` and, for a required one, `name!`."""
    names = {word: word.rstrip("!").partition(":")[0] for word in words.split()}
    return {
        "type": "object",
        "required": [name for word, name in names.items() if word.endswith("!")],
        "properties": {
            name: known.get(word.rstrip("!").rpartition(":")[2], {"type": "string"})
            for word, name in names.items()
        },
    }


def _metric(scale: str) -> Json:
    declared = {"desirable_direction": "increase", "min_value": None, "max_value": None}
    return {**declared, **_facts()["scale"][scale]}
