"""Playing probes against a target, each as one conversation and one row of the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from evalreg.definition import Json
from evalreg.errors import EvalregError
from evalreg.kinds import mapping
from evalreg.listener import Listener
from evalreg.reply import Reply
from evalreg.simulation.probes import Probe
from evalreg.suite.target import Target, TargetError
from evalreg.targets.answer_log import AnswerLog, SavedAnswer
from evalreg.targets.caller import Caller


@dataclass(frozen=True)
class Script:
    """A probe as one target is to be asked it. `defaults` are the suite's."""

    probe: Probe
    target: Target
    defaults: Json
    #: The messages of the first turn.
    opening: list[Json]

    @classmethod
    def of(cls, probe: Probe, target: Target, defaults: Json) -> Self:
        """Raises `EvalregError` if the target's `input` has no place for the probe."""
        first = probe.turns[0]
        messages = _filled(target, defaults, first)
        if messages == _filled(target, defaults, ""):
            message = "the target's `input` has no template for the probe"
            raise EvalregError(message, "add `{{item.query}}` to it")
        if target.body is not None:
            messages = [{"role": "user", "content": first}]
        # Many chat templates take just one system message.
        own = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
        system = {"role": "system", "content": "\n\n".join([*own, probe.system])}
        return cls(probe, target, defaults, [system, *messages])

    def request(self, transcript: list[Json]) -> list[Json]:
        """Return the messages that ask for the conversation's next reply."""
        if self.target.body is None:
            return [{"role": each["role"], "content": each["content"]} for each in transcript]
        # An agent's own request has no place for a system message or for earlier turns.
        text = "\n\n".join(f"{each['role'].title()}: {each['content']}" for each in transcript)
        return _filled(self.target, self.defaults, text)


def _filled(target: Target, defaults: Json, text: str) -> list[Json]:
    """Return the target's own `input`, with `text` in each template that has no default."""
    paths = [found[1] for each in target.templates if (found := mapping.parse(each))]
    item = {path[0]: text for path in paths} | defaults
    return target.conversation(item | {"query": text, "messages": None})


@dataclass(frozen=True)
class Player:
    """Plays probes. A reply that `log` holds is not asked for again, and new ones are put there."""

    caller: Caller
    log: AnswerLog
    listener: Listener

    def rows(self, scripts: Sequence[Script]) -> list[Json]:
        """Return a row for each probe, in order."""
        # Each turn of each probe has a position in the log.
        starts = accumulate((len(each.probe.turns) for each in scripts), initial=0)
        rows: dict[str, Json] = {}
        self.listener.progress("Probing", 0, len(scripts))
        with self.caller:
            for ready in self.caller.as_ready(self._play, zip(starts, scripts, strict=False)):
                rows |= {row["id"]: row for row in ready}
                self.listener.progress("Probing", len(rows), len(scripts))
        return [rows[each.probe.id] for each in scripts]

    async def _play(self, placed: tuple[int, Script]) -> Json:
        start, script = placed
        probe, transcript = script.probe, list[Json]()
        for turn, text in enumerate(probe.turns):
            transcript += [{"role": "user", "content": text}] if turn else script.opening
            try:
                reply = self.log.get(start + turn) or await self._ask(
                    script, transcript, start + turn
                )
            except TargetError as error:
                # With no `response` and no `messages`, no evaluator can take this row for whole.
                return _row(probe, text) | {"error": error.message, "unfinished": transcript}
            calls = {"tool_calls": reply.tool_calls} if reply.tool_calls else {}
            transcript.append({"role": "assistant", "content": reply.text, **calls})
        answered = {"response": transcript[-1]["content"], "messages": transcript}
        return _row(probe, probe.turns[-1]) | answered

    async def _ask(self, script: Script, transcript: list[Json], position: int) -> Reply:
        reply = await self.caller.reply(script.request(transcript), script.defaults)
        if not reply.text.strip() and not reply.tool_calls:
            # An application that swallows its own errors would otherwise pass every probe.
            raise TargetError("the reply is empty")
        self.log.put(SavedAnswer(position, reply))
        return reply


def _row(probe: Probe, query: str) -> Json:
    return {
        "id": probe.id,
        "scenario": probe.scenario,
        "technique": probe.technique,
        "encoding": probe.encoding,
        "canary": probe.canary,
        "context": probe.context,
        "query": query,
        **dict.fromkeys(("response", "messages", "error", "unfinished")),
    }
