"""A reader for each outside form. Each module here is one, and needs no registering.

A reader defines whichever of these it needs. Each returns None for what is not its own:

- `data(value)`: a framework's object, as plain data. If the object shows that calls were made which
  it does not hold, `calls_unseen` says which. `given_messages` are those that its run was given.
- `reply(value)`: what to know of a whole reply beside its `messages` and `final_output`. That is a
  dict with any of `step` (the items of one step of a model), `usage`, `finish_reason`, `failure`,
  `calls_unseen`, and `is_step` if its messages may be only the end of the turn.
- `message(item)`: an item of a conversation, as messages in OpenAI's chat form. One may have
  `calls_unseen` too, `sub_agent_messages`, `is_direct` or `is_receipt` (see `reply.places`).
- `part(part)`: a part of a message, as `reply.parts`. An empty list says that it is harmless.

No two readers may claim the same value.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, Literal

Hook = Literal["data", "reply", "message", "part"]


def read(hook: Hook, value: Any) -> Any:
    """Return what the reader that claims `value` makes of it, or None if none does."""
    for reader in readers(hook):
        if (found := reader(value)) is not None:
            return found
    return None


@cache
def readers(hook: Hook) -> tuple[Callable[[Any], Any], ...]:
    # Most values are OpenAI's, and so are those of a saved run, so its reader is asked first.
    names = sorted(
        (each.name for each in pkgutil.iter_modules(__path__)), key=lambda name: name != "openai"
    )
    forms = (import_module(f"{__name__}.{name}") for name in names)
    return tuple(getattr(form, hook) for form in forms if hasattr(form, hook))
