"""A digest names content: it survives the service's echo, and moves with anything that scores."""

import copy
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalreg.kinds import define

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer", "default": None}}}
METRIC = {"type": "continuous", "min_value": 0, "max_value": 1, "threshold": 0.7}
COMMON = {"data_schema": SCHEMA, "init_parameters": {}, "metrics": {"result": METRIC}}
BODIES = {
    "code": {"type": "code", "code_text": "é = 1\n", **COMMON},
    "prompt": {"type": "prompt", "prompt_text": "Rate {{a}}", **COMMON},
    "endpoint": {"type": "endpoint", "connection_name": "ours", **COMMON},
    "rubric": {"type": "rubric", "dimensions": [{"id": "tone", "description": "Kind?"}]},
}
# Lockfiles hold digests like these, so they may never change.
GOLDEN = {
    "code": "sha256:fc29db7cb32f224e05b45599454f21b014c13da59f3c0e7f1afb25f144833efa",
    "prompt": "sha256:244348970b0b4c733fdc5c368acd2836c6a3912c75d1c941a71d7e2ada0ccdd0",
    "endpoint": "sha256:69163c65ab7685a3a28d82dc5bb1fed6d470fa7fb02c3a0c2bfd5e3ac3dca88e",
    "rubric": "sha256:595ac777aea32a5e9586e355c20bdedf75637b648d7276308ccef0c32a22a916",
}


def digest(body, levels=None):
    return define("e", body, levels).digest


@pytest.mark.parametrize("kind", BODIES)
def test_digests_are_frozen(kind):
    assert digest(BODIES[kind]) == GOLDEN[kind]


def echoed(value, chance):
    """Reorder keys, and turn whole numbers into floats."""
    if isinstance(value, dict):
        return {key: echoed(value[key], chance) for key in chance.sample(list(value), len(value))}
    if isinstance(value, list):
        return [echoed(each, chance) for each in value]
    return float(value) if type(value) is int else value


@given(st.sampled_from(list(BODIES)), st.floats(-1e6, 1e6), st.randoms(use_true_random=False))
def test_a_digest_survives_the_echo(kind, bound, chance):
    sent = copy.deepcopy(BODIES[kind])
    if kind != "rubric":
        sent["metrics"]["result"]["max_value"] = bound
    echo = {"code_text": "", "prompt_text": None, "blob_uri": None} | echoed(sent, chance)
    if kind == "rubric":
        echo |= COMMON | {"pass_threshold": 0.5, "scoring": {"mode": "likert"}}
        echo["dimensions"][0] |= {"always_applicable": False, "generated_weight": 4, "weight": None}
    else:
        as_float32 = struct.unpack("f", struct.pack("f", bound))[0]
        echo["metrics"]["result"] |= {
            "max_value": as_float32,
            "threshold": 0.699999988079071,
            "is_primary": False,
        }
        echo["init_parameters"] = {"required": [], "type": "object", "properties": {}}
        echo["data_schema"]["required"] = []
        echo["schema_version"] = "0.0.1"
    assert digest(json.loads(json.dumps(echo)), ["turn"]) == digest(sent)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("code", {"code_text": "é = 1\n\n"}),
        ("code", {"data_schema": {"type": "object", "properties": {"a": {"type": "integer"}}}}),
        ("code", {"data_schema": SCHEMA | {"required": ["a"]}}),
        ("code", {"init_parameters": {"required": ["x"]}}),
        ("code", {"metrics": {"other": METRIC}}),
        *(("code", {"metrics": {"result": METRIC | one}}) for one in (
            {"threshold": 0.71}, {"min_value": -1}, {"max_value": 1e300}, {"type": "ordinal"},
            {"desirable_direction": "decrease"}, {"is_primary": True},
        )),
        ("prompt", {"prompt_text": "Rate {{a}}."}),
        ("endpoint", {"connection_name": "theirs"}),
        ("endpoint", {"schema_version": "0.0.2"}),
        ("rubric", {"pass_threshold": 0.6}),
        ("rubric", {"scoring": {"mode": "boolean"}}),
        *(("rubric", {"dimensions": [{"id": "tone", "description": "Kind?"} | one]}) for one in (
            {"description": "Polite?"}, {"weight": 2}, {"allowed": False}, {"always_applicable": True},
        )),
    ],
)  # fmt: skip
def test_whatever_decides_a_score_moves_the_digest(kind, change):
    assert digest(BODIES[kind] | change) != digest(BODIES[kind])


def test_levels_move_the_digest():
    assert digest(BODIES["prompt"], ["conversation"]) != digest(BODIES["prompt"])


def test_a_type_that_we_do_not_know_is_told_apart_by_all_it_holds():
    assert digest({"type": "new", "rules": 1}) != digest({"type": "new", "rules": 2})
