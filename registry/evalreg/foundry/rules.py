"""A project's evaluation rules."""

from functools import partial
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundry.connection import Connection, text_field
from evalreg.foundry.rule import Rule


class Rules:
    """The caller picks a rule's id, so a put or a delete is safe to repeat, as a read is."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._call = connection.clients.call

    @property
    def _operations(self) -> Any:
        return self._connection.clients.sdk.evaluation_rules

    def list(self) -> list[Rule]:
        """Return every rule of the project, whoever wrote it."""
        action = "list the evaluation rules"
        pages = self._connection.pages(action, "/evaluationrules")
        return [_rule(action, entry) for page in pages for entry in page]

    def get(self, rule_id: str) -> Rule | None:
        action = f"read the rule `{rule_id}`"
        found = self._connection.find(action, partial(self._call, self._operations.get, rule_id))
        return None if found is None else _rule(action, found)

    def put(self, rule: Rule) -> Rule:
        """Create or replace a rule, and return it as the project echoes it."""
        action = f"put the rule `{rule.id}`"
        send = partial(self._call, self._operations.create_or_update, rule.id, rule.to_json())
        return _rule(action, self._connection.read(action, send))

    def delete(self, rule_id: str) -> None:
        """Delete a rule. One that is absent is no failure."""
        send = partial(self._call, self._operations.delete, rule_id, has_body=False)
        self._connection.attempt(f"delete the rule `{rule_id}`", send, write=False)


def _rule(action: str, entry: Json) -> Rule:
    text_field(action, entry, "id")
    return Rule.from_json(entry)
