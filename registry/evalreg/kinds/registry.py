"""Finding a kind by its type, and building definitions through it."""

from collections.abc import Sequence

from evalreg.foundation.definition import (
    BUILTIN_PREFIX,
    DEFAULT_LEVELS,
    Definition,
    Details,
    Json,
    Pin,
    digest_of,
)
from evalreg.kinds.base import Kind
from evalreg.kinds.builtin import Builtin
from evalreg.kinds.code import Code
from evalreg.kinds.endpoint import Endpoint
from evalreg.kinds.prompt import Prompt
from evalreg.kinds.rubric import Rubric

#: The kinds that a folder can hold.
FOLDER_KINDS: tuple[Kind, ...] = (Code(), Prompt(), Rubric(), Endpoint())
_BY_TYPE = {kind.type: kind for kind in (*FOLDER_KINDS, Builtin())}


class _Foreign(Kind):
    """A type that the service has and we do not know. It can be listed and pinned."""

    type = "other"

    def identity(self, body: Json, contract: object) -> Json:
        return {key: value for key, value in body.items() if value not in (None, "")}


def kind_of(type_name: str) -> Kind:
    return _BY_TYPE.get(type_name) or _Foreign()


def define(
    name: str, body: Json, levels: Sequence[str] | None = None, details: Details | None = None
) -> Definition:
    """Build a definition from the service's `definition` object, as sent or as echoed."""
    kind = kind_of("builtin" if name.startswith(BUILTIN_PREFIX) else str(body.get("type")))
    contract = kind.contract(name, body, levels or DEFAULT_LEVELS)
    digest = digest_of(kind.identity(body, contract))
    return Definition(name, body, digest, contract, details or Details())


def holds(pin: Pin, definition: Definition) -> bool:
    """Whether a pin has this content, and its contract too: runs use that, and merges garble it."""
    ours, pinned = definition.contract, pin.contract
    if definition.digest != pin.digest:
        return False
    if kind_of(ours.type).needs_schema_file:
        return ours == pinned
    # The schemas and the metric's name that the service adds to some kinds are its own to change.
    return [*ours.metrics.values()] == [*pinned.metrics.values()]
