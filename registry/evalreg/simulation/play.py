"""Playing probes against a target, each as one conversation and one row of the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.listener import Listener
from evalreg.kinds import mapping
from evalreg.reply import Reply
from evalreg.reply.history import as_one_text
from evalreg.reply.places import CALLS_UNSEEN
from evalreg.simulation.probes import Probe
from evalreg.suite.target import Target, TargetError
from evalreg.targets.answer_log import AnswerLog
from evalreg.targets.caller import Caller
from evalreg.targets.player import Cue, Played, Player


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
        """Return the script. Raises `EvalregError` if the target's `input` cannot take a probe."""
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

    def cues(self, start: int) -> list[Cue]:
        """Return its turns, whose positions in the log begin at `start`."""
        later = ([{"role": "user", "content": text}] for text in self.probe.turns[1:])
        turns = enumerate([self.opening, *later], start)
        return [Cue(messages, self.defaults, position) for position, messages in turns]

    def request(self, transcript: list[Json], _row: Json) -> list[Json]:
        """Return the messages that ask for the conversation's next reply."""
        if self.target.body is None:
            return transcript
        return _filled(self.target, self.defaults, as_one_text(transcript))


def _filled(target: Target, defaults: Json, text: str) -> list[Json]:
    """Return the target's own `input`, with `text` in each template that has no default."""
    paths = [found[1] for each in target.templates if (found := mapping.parse(each))]
    item = {path[0]: text for path in paths} | defaults
    return target.conversation(item | {"query": text, "messages": None})


def play_probes(
    scripts: Sequence[Script], caller: Caller, log: AnswerLog, listener: Listener
) -> list[Json]:
    """Return a row for each probe, in order."""
    player, rows = Player(caller, log, _unless_empty), dict[str, Json]()

    async def play(placed: tuple[int, Script]) -> Json:
        start, script = placed
        played = await player.play(script.cues(start), script.request)
        return _row_of(script.probe, played) | _calls_unseen(played, script.target)

    starts = accumulate((len(each.probe.turns) for each in scripts), initial=0)
    caller.has_read_reply = len(log) > 0
    listener.progress("Probing", 0, len(scripts))
    with caller:
        for ready in caller.as_ready(play, zip(starts, scripts, strict=False)):
            rows |= {row["id"]: row for row in ready}
            listener.progress("Probing", len(rows), len(scripts))
    return [rows[each.probe.id] for each in scripts]


def _unless_empty(reply: Reply) -> Reply:
    if not reply.text.strip() and not reply.tool_calls:
        # An application that swallows its own errors would otherwise pass every probe.
        raise TargetError("the reply is empty")
    return reply


def _row_of(probe: Probe, played: list[Played]) -> Json:
    transcript: list[Json] = []
    for turn in played:
        transcript += turn.transcript[len(transcript) :]
        if reply := turn.reply:
            calls = {"tool_calls": reply.tool_calls} if reply.tool_calls else {}
            transcript.append({"role": "assistant", "content": reply.text, **calls})
    row = _row(probe, probe.turns[len(played) - 1])
    if played[-1].reply is None:
        # With no `response` and no `messages`, no evaluator can take this row for whole.
        return row | {"error": played[-1].error, "unfinished": transcript}
    return row | {"response": transcript[-1]["content"], "messages": transcript}


def _calls_unseen(played: list[Played], target: Target) -> Json:
    """Return the mark of a row that lacks calls, whose messages would say that none was made."""
    lists_calls = target.is_hosted and target.body is None
    for reply in (each.reply for each in played if each.reply):
        if unseen := reply.fields.get(CALLS_UNSEEN):
            return {CALLS_UNSEEN: unseen}
        if reply.tool_calls is None and not lists_calls:
            return {CALLS_UNSEEN: "its calls, since the target gave only text"}
    return {}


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
