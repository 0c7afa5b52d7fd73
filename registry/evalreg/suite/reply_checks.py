"""Refusing a suite in which a criterion would give a score without seeing what the agent did."""

from collections.abc import Iterator, Set

from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import quoted
from evalreg.kinds import mapping
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.mapping import RunInputs
from evalreg.reply.places import (
    ANSWER,
    CONTEXT,
    SAMPLE_FIELDS,
    STEPS,
    TEXT,
    TOOLS,
    column_for,
    part_in,
)
from evalreg.suite.needs import Needs
from evalreg.suite.reads import Place, Reads
from evalreg.suite.target import Target


def absent_parts(
    criterion: Criterion, needs: Needs, reads: Reads | None, inputs: RunInputs
) -> Iterator[Problem]:
    """Yield each part of the reply that the criterion needs, and that no row gives it."""
    if inputs.parts is None:
        return
    name, columns = criterion.pin.name, inputs.columns or ()
    for part in sorted(needs.parts - inputs.parts):
        falls_back = reads and part in reads.columns and part in columns and not part_in(part)
        if falls_back or (part == TOOLS and TOOLS in columns):
            continue
        if part == TEXT and not inputs.target:
            yield mapping.missing_input(name, ANSWER, columns)
        elif inputs.target or column_for(part) not in criterion.pin.contract.required_columns:
            yield _absent(name, part, inputs)
    reads_only_messages = reads and "messages" in reads.columns and not reads.parts
    if reads_only_messages and not inputs.target and "messages" not in columns:
        yield mapping.missing_input(name, "messages", columns)


def _absent(name: str, part: str, inputs: RunInputs) -> Problem:
    message = f"`{name}` reads the reply's `{part}`, which no row of this run gives it"
    if inputs.target_is_function:
        values = {TEXT: "…", part: "[]" if part in STEPS else "…"}
        example = "{" + ", ".join(f'"{key}": {value}' for key, value in values.items()) + "}"
        hint = f"have the target return it, even if it is empty: `{example}`"
    elif inputs.target:
        given = quoted([each for each in SAMPLE_FIELDS if each in (inputs.parts or ())])
        hint = f"this hosted target gives only {given}; use a `callable` that returns it"
    else:
        column = part if part_in(part) else f"sample.{part}"
        hint = f"add the column `{column}` to the rows, or name it under `[columns]`"
    if part == CONTEXT:
        hint += f'; if there is none on purpose, set `{CONTEXT} = ""` under `[defaults]`'
    return Problem("E547", message, hint)


def misplaced_parts(criterion: Criterion, reads: Reads, target: Target | None) -> Iterator[Problem]:
    """Yield each part that the code looks for only in places that this kind of run cannot fill."""
    name, contract = criterion.pin.name, criterion.pin.contract
    is_hosted = bool(target and target.is_hosted)
    if target and contract.is_nested and TEXT in contract.columns and _only_bare(reads):
        message = f"`{name}` declares the column `{TEXT}`, which a target does not fill"
        yield Problem("E546", message, 'declare and read `item["response"]` instead')
        return
    for part, places in sorted(reads.parts.items()):
        if reads.has_adapter and part in SAMPLE_FIELDS:
            continue
        mapped = {each for each in criterion.mapping if part_in(each) == part}
        reachable = places - {Place.ARGUMENT}
        if is_hosted and part in SAMPLE_FIELDS and not mapped:
            reachable -= {Place.COLUMN}
        if reachable or part in reads.columns - {*SAMPLE_FIELDS}:
            continue
        what = "the answer" if part == TEXT else f"`{part}`"
        place = f'item["{column_for(part)}"]' if Place.COLUMN in places else f'sample["{part}"]'
        message = f"`{name}` reads {what} from `{place}`, which this kind of run does not fill"
        instead = f'item["{part}"]' if part == ANSWER else f'item["sample"]["{part}"]'
        hint = f"read `{instead}`: the service leaves the argument `sample` empty"
        if part in SAMPLE_FIELDS:
            hint = (
                "publish it without `verbatim = true`, so that it gets the answer in every place"
                f" (`evalreg pull {name}` writes its folder)"
            )
        yield Problem("E546", message, hint)


def stale_columns(
    criterion: Criterion,
    reads: Reads | None,
    target: Target,
    columns: Set[str],
    references: Set[str],
) -> Iterator[Problem]:
    """Yield a problem if code could take a stored column for the new reply, or the other way round.

    A `tool_calls` column may be what was expected, and would then be compared with itself.
    """
    stale = {ANSWER} if criterion.mapping.get(ANSWER) == mapping.of_item(ANSWER) else set()
    if criterion.is_code:
        in_several_places = reads and reads.parts.get(TEXT, {Place.COLUMN}) > {Place.COLUMN}
        if target.is_hosted or in_several_places or ANSWER in references:
            stale |= {ANSWER}
        named = set(reads.columns if reads else ()) - criterion.mapping.keys()
        declared = criterion.pin.contract.columns.keys() if criterion.takes_row else ()
        stale |= {"sample"} | (STEPS & {*named, *declared})
    if held := sorted(stale & columns):
        name = criterion.pin.name
        message = (
            f"the rows hold {quoted(held)}, which `{name}` would grade in place of the new answer"
        )
        hint = f'rename it (`[columns] earlier_answer = "{held[0]}"`), or remove `[target]`'
        yield Problem("E542", message, hint)


def ignored_target(
    criterion: Criterion, needs: Needs, reads: Reads | None, target: Target, columns: Set[str]
) -> Iterator[Problem]:
    """Yield a problem if the criterion grades stored columns, whatever the target answers."""
    sources = criterion.mapping
    if needs.parts or needs.reads_messages or any(map(mapping.part_named_by, sources.values())):
        return
    if criterion.is_code and not (reads and reads.is_whole):
        return
    inputs = reads.columns if reads else sources
    # A criterion may grade the question itself.
    used = {sources.get(name, mapping.of_item(name)) for name in inputs}.difference(
        target.templates
    )
    if stored := sorted({ref.path[0] for ref in map(mapping.parse, used) if ref} & columns):
        message = f"`{criterion.name}` would grade {quoted(stored)}, and never the target's answer"
        hint = f"have it read `{ANSWER}`, with no `mapping` for that, or run without a target"
        yield Problem("E542", message, hint)


def context_against_itself(criterion: Criterion, inputs: RunInputs) -> Iterator[Problem]:
    """Yield a problem if a mapping sets the reply's `context` against the column it replaces."""
    sources = list(criterion.mapping.values())
    columns = sources.count(mapping.of_item(CONTEXT))
    own = sum(mapping.part_named_by(source) == CONTEXT for source in sources) - columns
    is_twice = columns and (own or (columns > 1 and inputs.target_is_function))
    if is_twice and CONTEXT in (inputs.columns or ()):
        message = (
            f"`{criterion.pin.name}` would compare the reply's `{CONTEXT}` with itself, since that"
            " replaces the column"
        )
        hint = f'rename the column (`[columns] expected_context = "{CONTEXT}"`), and map that'
        yield Problem("E542", message, hint)


def _only_bare(reads: Reads) -> bool:
    return ANSWER not in reads.columns and reads.parts.get(TEXT, set()) <= {Place.COLUMN}
