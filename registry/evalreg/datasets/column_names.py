"""The columns that a suite knows, under any spelling that a file may give them."""

import re

from evalreg.datasets.shape import Shape
from evalreg.reply import ANSWER, SAMPLE_FIELDS, TEXT_INPUTS
from evalreg.reply.places import HISTORY


class ColumnNames:
    """The names that a `Shape` mentions. Readers use them to tell rows from what surrounds them."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        declared = {
            *shape.types,
            *shape.renames.values(),
            *shape.defaults,
            *shape.group_columns,
            "id",
            "messages",
            *([HISTORY] if shape.only_passes_on_history else []),
            ANSWER,
            *(f"sample.{name}" for name in SAMPLE_FIELDS),
        }
        self._by_spelling = {spelling_of(name): name for name in sorted(declared)}
        self.declared = frozenset(declared)
        #: These count only as they are spelled.
        self._literal = {*shape.code_columns, *(path_of(x)[0] for x in shape.renames.values())}
        #: The columns that hold an answer, once they are renamed.
        self.answers = frozenset({*TEXT_INPUTS, *shape.answer_columns})

    def find(self, name: str) -> str | None:
        """Return the declared column that `name` spells."""
        return name if name in self.declared else self._by_spelling.get(spelling_of(name))

    def knows(self, name: str) -> bool:
        """Whether anything could read the file's column `name`."""
        return name in self._literal or name in self.answers or self.find(name) is not None

    def is_answer(self, name: str) -> bool:
        """Whether the file's column `name` holds an answer."""
        return not self.answers.isdisjoint(self._once_renamed(name))

    def is_text(self, name: str) -> bool:
        """Whether an evaluator may read the file's column `name` as text."""
        return any("string" in self._shape.types.get(each, ()) for each in self._once_renamed(name))

    def _once_renamed(self, name: str) -> list[str]:
        column, renames = self.find(name) or name, self._shape.renames
        return [new for new, source in renames.items() if source == column] or [column]


def path_of(source: str) -> list[str]:
    """Return the steps of a path such as `choices[0].text` or `choices.0.text`."""
    return re.sub(r"\[(-?\d+)\]", r".\1", source).split(".")


def spelling_of(name: str) -> str:
    """Return what `Ground Truth`, `ground-truth` and `groundTruth` share. `_id` is not `id`."""
    return re.sub(r"[\s\-\ufeff\u200b]|(?<!^)_", "", name).casefold()
