"""`--json` may gain keys, but keeps each key of release 0.2.0 and the type of its value.

`json_0_2_0.json` holds what that release printed for each of COMMANDS, played in this order in its
stored repository: the types at each path. Never regenerate it.
"""

import json

from support.stored import STORED, restore

#: Paths that a later release has dropped on purpose, each with its upgrade step in the changelog.
DROPPED = (
    ".noise[].rows",
    ".noise[].trials",
    "$.inputs",
    "$.inputs[]",
    ".runs[].inputs",
    ".runs[].inputs[]",
)

COMMANDS = """
    validate
    test shape
    calibrate cites --env local
    plan --env local
    publish --env local
    catalog --env local
    show cites --usage --env local
    show cites --source --env local
    pin builtin.violence --env local
    list --env local
    list --outdated --env local
    verify --env local
    prune --older-than 0 --env local
    pull cites --env local
    payload suites/ids.toml --env local
    score suites/slices.toml --out sliced
    score suites/trials.toml --limit 3
    score suites/judged.toml
    score suites/callable.toml --dry-run
    run suites/hosted.toml --no-wait --out later --env local
    run --attach later
    run --attach runs/pending_red_team
    accept sliced
    report runs/failed_call
    report runs/score_ids --by topic
    report runs/score_callable runs/failed_call
    runs suites/callable.toml
    deploy --env local
    monitor suites/live.toml --since 9000d --env local
    doctor --env local
    requirements
    unpin tone --env local
    new fresh
    init
    score suites/absent.toml
"""

TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def walk(value, path="$"):
    yield path, TYPES.get(type(value), "number")
    if isinstance(value, dict):
        for key, each in value.items():
            yield from walk(each, f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from walk(each, f"{path}[]")


def played(repo):
    """Return the types at each path of each command's output."""
    restore(repo, "release_0_2_0")
    repo.evaluator("shape")
    repo.write("evaluators/shape/cases.jsonl", [{"item": {"response": "a"}, "expect": 1}])
    shapes = {}
    for command in map(str.strip, COMMANDS.strip().splitlines()):
        shape = shapes[command] = {}
        for path, kind in walk(repo.run(*command.split(), "--json", status=None).json):
            shape.setdefault(path, set()).add(kind)
    return shapes


def test_no_key_is_lost_and_none_has_another_type(repo, judge):
    stored = json.loads((STORED / "json_0_2_0.json").read_bytes())
    found = played(repo)
    broken = [
        f"{command}: {path} was {kinds}, and is {found[command].get(path, 'gone')}"
        for command, shape in stored.items()
        for path, kinds in shape.items()
        if not path.endswith(DROPPED) and not holds(kinds.split(), found[command].get(path))
    ]
    assert broken == []


def holds(stored, found):
    """Whether a path has its types. One that was only ever null may have any."""
    return found is not None and (stored == ["null"] or found - {"null"} == set(stored) - {"null"})
