"""Prompt evaluators: a judge model answers `prompt.md` with a result and a reason."""

import re
from collections.abc import Iterator
from typing import ClassVar

from evalreg.foundation.definition import Contract, Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import nearest
from evalreg.kinds.base import Kind, schema_of

PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_][\w.\- ]*?)\s*\}\}")


class Prompt(Kind):
    """A prompt evaluator. Its text is filled from the row and given to a judge."""

    type = "prompt"
    text_file = "prompt.md"
    text_field = "prompt_text"
    judged = True
    single_score = True
    default_parameters: ClassVar[Json] = schema_of(
        ["deployment_name", "threshold"], deployment_name="string", threshold="number"
    )
    default_metrics: ClassVar[Json] = {
        "result": {"type": "ordinal", "min_value": 1, "max_value": 5, "threshold": 3}
    }

    def problems(self, body: Json, contract: Contract) -> Iterator[Problem]:
        text = body["prompt_text"]
        used = {found[1]: found[0] for found in PLACEHOLDER.finditer(text)}
        if not text.strip():
            yield Problem(
                "E410", "the prompt is empty", "tell the judge what to rate", ("prompt_text",)
            )
        elif not re.search(r"\bresult\b", text):
            # The local judge is told the form of its reply, so no local run would show this.
            message = "the prompt never asks for `result`, the only key that the service scores"
            hint = 'end it with: Reply with one JSON object that has "reason" and "result"'
            yield Problem("W410", message, hint, ("prompt_text",))
        if text.strip() and not used and not contract.columns:
            message = "the prompt has no placeholder, so the judge sees nothing of the row"
            hint = "add `{{response}}`, and declare it in `schema.json`"
            yield Problem("W411", message, hint, ("prompt_text",))
        if contract.is_nested:
            message = "a prompt evaluator needs a flat schema"
            hint = "move the columns from `properties.item` to the top"
            yield Problem("E411", message, hint, ("data_schema", "properties", "item"))
            return
        for name in sorted(used.keys() - contract.columns.keys()):
            match = nearest(name.removeprefix("item."), contract.columns)
            hint = f"did you mean `{{{{{match}}}}}`?" if match else "declare it in `schema.json`"
            message = f"the placeholder `{used[name]}` is not a column of the schema"
            yield Problem("E412", message, hint, ("prompt_text", used[name]))
        for name in sorted(contract.columns.keys() - used.keys()):
            message = f"the prompt never shows `{name}` to the judge"
            hint = f"add `{{{{{name}}}}}` to `prompt.md`, or remove the column"
            yield Problem("E413", message, hint, ("data_schema", "properties", name))
        if len(contract.levels) != 1:
            message = "a prompt evaluator supports exactly one level"
            yield Problem("E403", message, "keep `turn` or `conversation`", ("levels",))
