"""Replies that do not tell all their calls, in a run whose criteria read those."""

from collections.abc import Collection
from dataclasses import replace
from typing import NoReturn

from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import count
from evalreg.reply import Reply
from evalreg.reply.places import CALLS, CALLS_UNSEEN, TEXT
from evalreg.suite.binding import Binding

#: The run ends if the first so many rows get only text, and no other reply has told of calls.
_MOST_TEXTS = 8
#: The same for a model's own responses, of which many may rightly have no call.
_MOST_STEPS = 100


class UntoldCalls:
    """Finds the replies that would pass a ban unseen, and the functions that give only such.

    Text says nothing of calls. Nor does a model's response that has none, since it may have ended
    a loop. But a function that returns other responses with calls in them runs no loop.
    """

    def __init__(self, binding: Binding) -> None:
        self._suite, needs = binding.suite, binding.needs.items()
        #: A criterion whose score depends on the calls, and one that cannot do without them.
        self._reader = next(
            (n for n, each in needs if each.depends_on_calls(self._suite.criteria[n].options)), None
        )
        self._dependent = next(((n, max(each.steps)) for n, each in needs if each.steps), None)
        if self._suite.target and self._suite.target.is_hosted:
            # The service lists every call that it knows of, and may leave an empty list out.
            self._dependent = None
        self._texts = self._silent_steps = self._calling_steps = self._told = 0
        #: Whether the run was refused for its replies, so that going on with them is no use.
        self.has_refused = False

    def check(self, reply: Reply) -> tuple[Reply, str | None]:
        """Return the reply, marked if it lacks calls that are read, and then its row's error."""
        if reply.tool_calls is not None:
            self._told += 1
            self._calling_steps += reply.is_step
        elif reply.is_step:
            self._silent_steps += 1
        elif self._dependent and not reply.fields.get(CALLS_UNSEEN):
            self._texts += 1
            # The mark goes with the row into a dataset, where an absent list would mean no call.
            marked = replace(reply, fields=reply.fields | {CALLS_UNSEEN: "a list of calls"})
            return marked, (
                f"`{self._dependent[0]}` reads the calls, and this reply is only text:"
                f' if it made none, return `{{"{TEXT}": …, "{CALLS}": []}}`'
            )
        if self._reader and (unseen := reply.fields.get(CALLS_UNSEEN)):
            return reply, (
                f"`{self._reader}` reads the calls, and the reply lacks {unseen}:"
                f' list those beside it, as in `{{"result": result, "{CALLS}": […]}}`'
            )
        return reply, None

    def stop_if_none_tells(self, under_way: Collection[int]) -> None:
        """Refuse the run if its first replies tell of no call.

        It waits for the early lines among those `under_way`, since a fallback answers soonest.
        """
        if self._told or not self._dependent:
            return
        for silent, most in ((self._texts, _MOST_TEXTS), (self._silent_steps, _MOST_STEPS)):
            lines = most * self._suite.trials
            if silent >= lines and min(under_way, default=lines) >= lines:
                self._refuse(f"none of the target's first {silent} replies gives it")

    def finish(self) -> None:
        """Refuse the run if no reply told of calls, or any was graded as if it had."""
        if self._dependent and not self._told and (self._texts or self._silent_steps):
            self._refuse("no row of this run gives it")
        if self._dependent and self._silent_steps and not self._calling_steps:
            rows = count(self._silent_steps, "row")
            self._refuse(f"a model's last message does not give it in {rows}")

    def _refuse(self, which: str) -> NoReturn:
        assert self._dependent is not None
        (name, part), self.has_refused = self._dependent, True
        message = f"`{name}` reads the reply's `{part}`, which {which}"
        hint = (
            "have the target return its framework's whole result, or the calls, even if there are"
            f' none: `{{"{TEXT}": …, "{CALLS}": []}}`'
        )
        self._suite.refuse([Problem("E547", message, hint, ("criteria", name))])
