"""What a bound suite measures: each criterion and composite, with its grader and its gates."""

from collections.abc import Set

import orjson
from xxhash import xxh3_64_hexdigest

from evalreg.kinds import mapping
from evalreg.kinds.base import JUDGE_PARAMETERS, THRESHOLD_PARAMETERS
from evalreg.kinds.criterion import Criterion
from evalreg.reply.places import part_in
from evalreg.store.figures import Measure
from evalreg.store.red_team import RED_TEAM, SEVERITY
from evalreg.suite.binding import Binding
from evalreg.suite.gate_rules import red_team_rules, table_of


def measures_of(binding: Binding) -> dict[str, Measure]:
    """Return the measures with no figures yet, the composites last."""
    suite = binding.suite
    if suite.red_team:
        has_severity = any(gives_severity(each) for each in binding.criteria)
        gate = table_of(red_team_rules(suite.red_team.gate, has_severity=has_severity))
        return {RED_TEAM: Measure(scale=SEVERITY, gate=gate)}
    measures = {each.name: _of_criterion(binding, each) for each in binding.criteria}
    for name, each in suite.composites.items():
        gates = table_of(each.gate), table_of(each.slice_gate)
        measures[name] = Measure(
            scale=each.scale, weights=each.weights, gate=gates[0], slice_gate=gates[1]
        )
    return measures


def gives_severity(criterion: Criterion) -> bool:
    return not criterion.scale.by_verdict and not criterion.scale.higher_is_better


def _of_criterion(binding: Binding, criterion: Criterion) -> Measure:
    suite, pin = binding.suite, criterion.pin
    spec = suite.criteria[criterion.name]
    # Only what the suite itself says counts. What is inferred differs with where the answers are.
    sources = {k: v for k, v in spec.options.mapping.items() if not _is_own_place(k, v)}
    read = _columns_read(binding, criterion)
    for name in read - {"id", "query", "messages"}:
        if suite.columns.get(name, name) != name and not part_in(name):
            sources[f"[columns] {name}"] = suite.columns[name]
    # The judge is compared by itself, and a threshold changes no score.
    apart = {*JUDGE_PARAMETERS, *(() if criterion.scale.by_verdict else THRESHOLD_PARAMETERS)}
    settings = {name: suite.defaults[name] for name in read & suite.defaults.keys()}
    settings |= {k: v for k, v in spec.options.parameters.items() if k not in apart}
    return Measure(
        scale=criterion.scale,
        evaluator=pin.name,
        version=pin.version,
        digest=pin.digest,
        judge=criterion.judge,
        mapping=dict(sorted(sources.items())),
        parameters={name: _hash(settings[name]) for name in sorted(settings)},
        gate=table_of(spec.gate),
        slice_gate=table_of(spec.slice_gate),
    )


def _is_own_place(name: str, template: str) -> bool:
    """Whether a mapping only spells out where the input would come from anyway."""
    scope, path = mapping.parse(template) or ("", [])
    column = ".".join(path if scope == "item" else [scope, *path])
    return column == name or (part_in(name) is not None and part_in(name) == part_in(column))


def _columns_read(binding: Binding, criterion: Criterion) -> Set[str]:
    """Return the columns that a criterion may read. With no schema, that is any of them."""
    suite, declared = binding.suite, criterion.pin.contract.columns.keys()
    if not declared:
        return {*suite.columns, *suite.defaults}
    reads = binding.evaluators[criterion.pin.name].reads
    given = suite.criteria[criterion.name].options.mapping
    parsed = filter(None, map(mapping.parse, given.values()))
    mapped = {path[0] for scope, path in parsed if scope == "item"}
    return {*(declared - given.keys()), *mapped, *(reads.columns if reads else ())}


def _hash(value: object) -> str:
    return xxh3_64_hexdigest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))
