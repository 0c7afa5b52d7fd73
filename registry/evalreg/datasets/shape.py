"""The shape to which every row of a dataset is brought."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from evalreg.foundation.definition import Json
from evalreg.reply.places import HISTORY


@dataclass(frozen=True)
class Shape:
    """What a suite and its evaluators expect of a row."""

    #: The JSON types of each column that something reads; empty if any will do.
    types: Mapping[str, Collection[str]]
    renames: Mapping[str, str] = field(default_factory=dict)
    defaults: Json = field(default_factory=dict)
    turns: str | None = None
    #: Whether an evaluator or the target needs one turn of a conversation.
    wants_turn: bool = True
    has_target: bool = False
    #: Whether an evaluator cannot do without `query`.
    needs_query: bool = False
    #: Whether the target gets the turns before `query` from `history`, and not from `messages`.
    wants_history: bool = False
    #: The text columns that must have a form. An empty cell there is no part of a row's id.
    never_blank: Collection[str] = ()
    #: Whether an evaluator may be given `messages` alone, which must then hold the answer.
    judges_conversation: bool = False
    #: Whether a judge is given `messages`, which must then be put into Foundry's form.
    judges_messages: bool = False
    #: Whether a criterion sees a single answer, and so would miss a conversation's earlier ones.
    grades_one_answer: bool = False
    wants_tool_calls: bool = False
    #: Whether a criterion cannot do without them, as a judge of the whole answer can.
    needs_tool_calls: bool = False
    #: The columns besides `response` from which a `mapping` takes an answer.
    answer_columns: Collection[str] = ()
    #: The columns of a stored reply that a `mapping` takes as a reference for the target's.
    references: Collection[str] = ()
    #: The columns that rows are sliced or clustered by.
    group_columns: Collection[str] = ()
    #: The keys of `item` that a grader's code names, whether or not a schema declares them.
    code_columns: Collection[str] = ()
    #: The columns that an evaluator cannot do without.
    required: Collection[str] = ()
    #: Whether the gates allow errors, so that a row that cannot be read need not end the run.
    allows_bad_rows: bool = False

    @property
    def only_passes_on_history(self) -> bool:
        """Whether a target is asked `query`, and no template or evaluator names `history`."""
        is_named = HISTORY in self.types or HISTORY in self.code_columns
        return self.has_target and "query" in self.types and not is_named
