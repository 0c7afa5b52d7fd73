"""Which models answer under a judge's name. A server can put another behind it at any time."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.privacy import masked
from evalreg.foundation.text import shorten
from evalreg.kinds.judge_identity import unknown_model

#: The model of a reply that names none.
UNKNOWN = ""
#: How often a name is asked for one model, since a balancer gives it only some of the calls.
MOST_PROBES = 16
_FOLDERS = re.compile(r"^([/~.\\]|[A-Za-z]:[/\\])(.*[/\\])?")


def model_in(reply: Json) -> str:
    """Return the model that a chat completion names. llama.cpp gives its file's whole path."""
    model = reply.get("model")
    if not isinstance(model, str):
        return UNKNOWN
    printable = "".join(filter(str.isprintable, masked(model[:1000])))
    return shorten(_FOLDERS.sub("", printable.strip()), 120)


class ServedModels:
    """The models that have answered under each name since `forget`. Any thread may use it.

    `probe` makes one small call to a name, whose reply comes to `saw` like any other.
    """

    def __init__(self, probe: Callable[[str], None], note: Callable[[str], None]) -> None:
        self._probe, self._note = probe, note
        self._probing, self._counting = threading.Lock(), threading.Lock()
        #: The names whose model has been said to be unknown.
        self._said: set[str] = set()
        self.forget()

    def forget(self) -> None:
        self._seen: defaultdict[str, set[str]] = defaultdict(set)
        #: The models of the kept replies that were used though the server could not be asked.
        self._assumed: defaultdict[str, set[str]] = defaultdict(set)
        self._probes: Counter[str] = Counter()
        self._verdicts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def saw(self, name: str, model: str) -> None:
        self._seen[name].add(model)

    def count_verdict(self, name: str, models: Iterable[str]) -> None:
        with self._counting:
            self._verdicts[name].update(models)

    def of(self, name: str, expected: Iterable[str] = ()) -> tuple[str, ...]:
        """Return the name's models, the one with the most verdicts first. It looks for `expected`.

        There are none if that cannot be known.
        """
        known = (self._look_for(name, {*expected}) | self._assumed[name]) - {UNKNOWN}
        return tuple(sorted(known, key=lambda model: (-self._verdicts[name][model], model)))

    def idle(self, name: str) -> tuple[str, ...]:
        """Return those of the name's models that have given no verdict."""
        return tuple(sorted(each for each in self._known(name) if not self._verdicts[name][each]))

    def may_reuse(self, name: str, models: Iterable[str]) -> bool:
        """Whether a reply that these models once gave under this name counts as today's."""
        for model in models:
            if not self._look_for(name, {model}):
                self._assumed[name].add(model)
            elif model not in self._seen[name]:
                return False
        return True

    def _look_for(self, name: str, wanted: set[str]) -> set[str]:
        """Probe until the name has answered, as one of `wanted` if it may. Return its models."""
        wanted = wanted - {UNKNOWN}
        if self._seen[name].isdisjoint(wanted):
            with self._probing:
                why = self._probe_for(name, wanted)
                if not self._known(name) and name not in self._said:
                    self._said.add(name)
                    self._note(unknown_model(name, why))
        return self._known(name)

    def _probe_for(self, name: str, wanted: set[str]) -> str:
        """Return why the model is unknown, if it still is after this."""
        while self._probes[name] < MOST_PROBES and (
            not self._seen[name]
            or (wanted and self._known(name) and not wanted & self._known(name))
        ):
            self._probes[name] += 1
            try:
                self._probe(name)
            except EvalregError as error:
                self._probes[name] = MOST_PROBES
                return error.message
            if not self._seen[name]:
                self._probes[name] = MOST_PROBES
                return "its server is throttling calls"
        return "its server does not say"

    def _known(self, name: str) -> set[str]:
        return self._seen[name] - {UNKNOWN}
