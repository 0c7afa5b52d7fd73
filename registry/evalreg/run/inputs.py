"""What a dataset's rows offer the evaluators, and what is added to the rows for them."""

from collections.abc import Iterable, Set
from dataclasses import replace

import orjson

from evalreg.datasets.block import Block
from evalreg.kinds.mapping import RunInputs
from evalreg.reply import ANSWER, SAMPLE_FIELDS
from evalreg.reply.places import CONTEXT, ITEMS, STEPS, TEXT, column_for, part_in
from evalreg.reply.stored import holds_steps, is_plain
from evalreg.suite.binding import Binding
from evalreg.suite.target import Target


def inputs_of(columns: Set[str], blocks: Iterable[Block], target: Target | None) -> RunInputs:
    """Return what rows with these `columns` offer. A function's replies are not known yet."""
    if target and not target.is_hosted:
        return RunInputs(columns, target=True)
    parts, has_steps = set[str](), ITEMS in columns
    for block in blocks:
        # A column that is null in every row gives nothing.
        for column in columns & {ANSWER, CONTEXT, *STEPS}:
            part = str(part_in(column))
            if part not in parts and any(row.get(column) is not None for row in block.rows):
                parts.add(part)
        if target or (is_plain(columns) and list not in {type(r.get(ANSWER)) for r in block.rows}):
            continue
        for offset, row in enumerate(block.rows):
            if reply := block.reply_at(offset):
                parts |= reply.parts
                has_steps = has_steps or bool(reply.tool_calls) or holds_steps(row)
    if target:
        # The invocations protocol has no place for an agent's calls.
        untold = () if target.body is None else STEPS
        return RunInputs(columns, True, parts.union(SAMPLE_FIELDS).difference(untold))
    derived = {column_for(part) for part in parts & {TEXT, CONTEXT, *STEPS}}
    return RunInputs({*columns, *derived}, False, parts, items_are_text=not has_steps)


def with_views(block: Block, binding: Binding) -> Block:
    """Return the block with each view of its rows' stored replies that a criterion takes."""
    views = binding.views
    if binding.suite.target or not views.would_change(block.rows):
        return block
    rows = [
        row if offset in block.faults else views.with_stored_reply(row, block.reply_at(offset))
        for offset, row in enumerate(block.rows)
    ]
    if rows == block.rows:
        return block
    filled = replace(block, lines=list(map(orjson.dumps, rows)))
    filled.rows = rows
    return filled
