"""Playing a conversation against a target: each question, after its own earlier replies."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from evalreg.foundation.definition import Json
from evalreg.reply import Reply
from evalreg.suite.target import TargetError
from evalreg.targets.answer_log import AnswerLog, SavedAnswer
from evalreg.targets.caller import Caller


@dataclass(frozen=True)
class Cue:
    """One turn to play. A single question is a conversation of one."""

    #: What it adds to the conversation. The user's question comes last.
    messages: list[Json]
    #: What a function gets as its `row`.
    row: Json
    #: Its place in the log. A turn that is played only for the sake of a later one has none.
    position: int | None
    #: What the log keeps beside the reply: see `SavedAnswer`.
    id: str = ""
    question: str = ""
    row_hash: str = ""


@dataclass(frozen=True)
class Played:
    """A turn's conversation up to its question, with the reply or why there is none."""

    transcript: list[Json]
    reply: Reply | None = None
    error: str = ""


#: From the conversation so far and the turn's row, to the messages that the target is sent.
Request = Callable[[list[Json], Json], list[Json]]


def saved_turns(cues: Sequence[Cue], log: AnswerLog) -> list[Played]:
    """Return a conversation's first turns, as far as the log has their replies."""
    played: list[Played] = []
    sessions = set()
    for cue in cues:
        if cue.position is None or cue.position not in log:
            break
        sessions.add((saved := log[cue.position]).conversation_id)
        if len(sessions) > 1:
            # This turn is left from an earlier try at the conversation.
            break
        played.append(Played(_after(played, cue), saved.reply))
    return played


@dataclass(frozen=True)
class Player:
    """Plays conversations. A reply that `log` holds is not asked for again, and new ones go there.

    A target that keeps sessions plays an unfinished conversation again from its start.
    `check` returns a reply as it is to be kept, or raises `TargetError`.
    """

    caller: Caller
    log: AnswerLog
    check: Callable[[Reply], Reply]

    async def play(self, cues: Sequence[Cue], request: Request) -> list[Played]:
        """Return the turns up to the first that fails. The later ones are never asked."""
        played, conversation_id = saved_turns(cues, self.log), str(uuid.uuid4())
        is_session = self.caller.keeps_sessions and len(cues) > 1
        if is_session and len(played) < len(cues):
            # Its old session may be gone, or may hold half of the turn that failed.
            played = []
        for cue in cues[len(played) :]:
            turn = Played(_after(played, cue))
            try:
                messages = request(turn.transcript, cue.row)
                reply = self.check(await self.caller.reply(messages, cue.row, conversation_id))
            except TargetError as error:
                return [*played, replace(turn, error=error.message)]
            if cue.position is not None:
                about = cue.id, cue.question, cue.row_hash, conversation_id if is_session else ""
                self.log.put(SavedAnswer(cue.position, reply, *about, self.caller.code))
            played.append(replace(turn, reply=reply))
        return played


def _after(played: list[Played], cue: Cue) -> list[Json]:
    """Return the conversation up to a cue's question. Of a reply, the user saw only its words."""
    if not played:
        return cue.messages
    said = {"role": "assistant", "content": played[-1].reply.text if played[-1].reply else ""}
    return [*played[-1].transcript, said, *cue.messages]
