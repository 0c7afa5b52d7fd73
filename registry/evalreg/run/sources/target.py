"""A dataset's questions, answered by a target that this machine calls."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, takewhile, zip_longest

import orjson
from xxhash import xxh3_128_hexdigest

from evalreg.datasets.block import Answer, Block, Line, block_of
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.listener import Listener
from evalreg.foundation.text import count
from evalreg.reply import Reply
from evalreg.reply.messages import text_of
from evalreg.reply.places import CONTEXT, HISTORY
from evalreg.reply.stored import without_reply
from evalreg.run.sources.base import RowSource
from evalreg.run.sources.conversations import ScriptLine, by_turn, conversations
from evalreg.run.sources.untold_calls import UntoldCalls
from evalreg.suite.binding import Binding
from evalreg.suite.target import Target, TargetError
from evalreg.targets.answer_log import AnswerLog
from evalreg.targets.caller import Caller
from evalreg.targets.player import Cue, Played, Player, saved_turns

_SAVED_AT_ONCE = 200


class AnsweredRows(RowSource):
    """Each row of `questions` with the target's reply in it, or else the failure as its fault.

    A reply that `log` holds is not asked for again, and each new one is put there. With no
    `caller`, nothing is asked.
    """

    in_order = False

    def __init__(
        self,
        questions: RowSource,
        binding: Binding,
        caller: Caller | None,
        log: AnswerLog,
        listener: Listener,
    ) -> None:
        assert binding.suite.target is not None
        self.name = questions.name
        self.failed_calls = 0
        #: Whether a row with no saved reply is left as it is, for a project to ask.
        self.is_asked_later = False
        self._questions, self._binding, self._target = questions, binding, binding.suite.target
        self._caller, self._log, self._listener = caller, log, listener
        self.untold = UntoldCalls(binding)
        self._ended = 0
        #: The first position of each conversation that is being played.
        self._under_way: set[int] = set()
        #: The parts that the replies so far have given.
        self._parts: set[str] = set()
        #: How many replies left their row with the dataset's `context`.
        self._with_old_context = 0

    def blocks(self) -> Iterator[Block]:
        # The saved replies are all read before the first call, whose task writes to the log.
        saved = chain.from_iterable(
            self._from_log(each) for each in self._conversations() if not self._needs_call(each)
        )
        while ready := list(islice(saved, _SAVED_AT_ONCE)):
            yield block_of(ready, answered=True)
        if self._caller:
            self._caller.has_read_reply = len(self._log) > 0
            self._advance(len(self._log))
            unanswered = filter(self._needs_call, self._conversations())
            for played in self._caller.as_ready(self._play, unanswered):
                self._listener.progress("Answering", self._ended, self.expected_lines())
                if played:
                    yield block_of(list(chain.from_iterable(played)), answered=True)
            self.repeated_calls = self._caller.repeated
        self._count_older_answers()
        # Only now is it known whether any reply gave what a criterion reads.
        self.untold.finish()
        self.final_binding()
        self._refuse_old_context()

    def final_binding(self) -> Binding:
        """Return the binding with the parts that the replies gave. Ask once `blocks` has ended."""
        is_known = self._parts and not self._target.is_hosted
        return self._binding.with_parts(self._parts) if is_known else self._binding

    def expected_lines(self) -> int | None:
        return self._questions.expected_lines()

    def lead_in_calls(self) -> int:
        """Return how many turns are no rows, or have answers, and must be played for later ones."""
        calls = 0
        for turns in self._conversations():
            sound = list(takewhile(lambda each: not each.line.fault, turns))
            lacking = [each for each in sound if each.line.position not in self._log]
            first = turns[0].line.position
            starts_again = lacking and first in self._log and self._log[first].conversation_id
            to_play = sound if starts_again else lacking
            calls += sum(len(by_turn(each.messages or [])) or 1 for each in to_play) - len(lacking)
        return calls

    def _count_older_answers(self) -> None:
        """Count the answers that are not from today's code, or else from the commonest."""
        codes = Counter(each.code for each in self._log if each.code)
        current = codes[self._caller.code] if self._caller else max(codes.values(), default=0)
        self.older_answers = codes.total() - current

    def _refuse_old_context(self) -> None:
        """Refuse to grade the dataset's `context` if the agent gives its own in other replies."""
        if CONTEXT in self._parts and self._with_old_context:
            message = (
                f"the target gives `{CONTEXT}`, but left it out of"
                f" {count(self._with_old_context, 'answer')}, where the dataset's would be graded"
            )
            hint = (
                f"return `{CONTEXT}` in every reply, even if it is empty; `--answers` grades"
                " these answers, and counts each one with none as an error"
            )
            self._binding.suite.refuse([Problem("E542", message, hint, ("target",))])

    def _advance(self, calls: int) -> None:
        self._ended += calls
        self._listener.progress("Answering", self._ended, self.expected_lines())

    def _conversations(self) -> Iterator[list[ScriptLine]]:
        suite, lines = self._binding.suite, self._questions.lines()
        # A session that is new knows nothing of a stored history.
        replays = self._caller is not None and self._caller.keeps_sessions
        return conversations(lines, suite.trials, plays=suite.turns == "play", replays=replays)

    def _needs_call(self, turns: list[ScriptLine]) -> bool:
        sound = takewhile(lambda each: not each.line.fault, turns)
        return self._caller is not None and any(t.line.position not in self._log for t in sound)

    def _from_log(self, turns: list[ScriptLine]) -> list[Line]:
        cues = [Cue(each.messages or [], {}, each.line.position) for each in turns]
        played = saved_turns(cues, self._log)
        if self.is_asked_later and not played:
            return [each.line for each in turns]
        lost = Played([], error="the run whose answers these are has none for this row")
        return self._lines_of(turns, [*played, lost])

    async def _play(self, turns: list[ScriptLine]) -> list[Line]:
        assert self._caller is not None
        sound = list(takewhile(lambda each: not each.line.fault, turns))
        cues, first = [cue for each in sound for cue in self._cues(each)], turns[0]
        saved = sum(each.line.position in self._log for each in turns)

        def request(transcript: list[Json], row: Json) -> list[Json]:
            if not transcript:
                return self._target.conversation(first.row)
            query = text_of(transcript[-1]["content"]) or ""
            return self._target.conversation(row | {HISTORY: transcript, "query": query})

        player = Player(self._caller, self._log, self._as_kept)
        self._under_way.add(first.line.position)
        played = await player.play(cues, request)
        self._under_way.remove(first.line.position)
        self._advance(len(turns) - saved)
        self.failed_calls += played[-1].reply is None
        own = [each for each, cue in zip(played, cues, strict=False) if cue.position is not None]
        # The last is needed too if it failed, and has no line of its own.
        lines = self._lines_of(turns, [*own, played[-1]])
        self.untold.stop_if_none_tells(self._under_way)
        return lines

    def _cues(self, turn: ScriptLine) -> list[Cue]:
        """Return a line's cue. Earlier turns that are not among the rows are played, ungraded."""
        assert self._caller is not None
        line, row, messages = turn.line, without_reply(turn.row), turn.messages or []
        is_settled = line.position in self._log and not self._caller.keeps_sessions
        *earlier, own = by_turn(messages) if messages and not is_settled else [messages]
        hashes = (
            question_of(self._target, turn.row),
            row_hash(row) if self._caller.gives_row else "",
        )
        lead_in = [Cue(each, row, None) for each in earlier]
        return [*lead_in, Cue(own, row, line.position, line.id, *hashes)]

    def _as_kept(self, reply: Reply) -> Reply:
        return reply.as_hosted() if self._target.is_hosted else reply

    def _lines_of(self, turns: list[ScriptLine], played: list[Played]) -> list[Line]:
        """Return each turn's line with its reply. After a turn with none, the rest are errors."""
        lines, has_failed = [], False
        for turn, outcome in zip_longest(turns, played[: len(turns)]):
            if turn.line.fault:
                lines.append(turn.line)
            elif has_failed:
                lines.append(
                    _failed(turn.line, "an earlier turn of its conversation has no answer")
                )
            elif outcome.reply is None:
                lines.append(_failed(turn.line, outcome.error))
            else:
                row = turn.row | {HISTORY: outcome.transcript} if turn.messages else turn.row
                lines.append(self._with_reply(turn.line, row, outcome.reply))
            has_failed = has_failed or bool(turn.line.fault) or outcome.reply is None
        return lines

    def _with_reply(self, line: Line, row: Json, reply: Reply) -> Line:
        reply, lacks_calls = self.untold.check(reply)
        filled = self._binding.views.with_new_reply(row, self._target.conversation(row), reply)
        self._parts |= reply.parts
        is_stored = row.get(CONTEXT) and row[CONTEXT] != self._binding.suite.defaults.get(CONTEXT)
        fault = lacks_calls or self._binding.lacking(filled)
        if is_stored and CONTEXT not in reply.fields and self._reads_context:
            if self._saved_replies_give_context:
                fault = f"the reply has no `{CONTEXT}`, though others have"
            else:
                self._with_old_context += 1
        return replace(line, json=orjson.dumps(filled), answer=Answer.of(reply), fault=fault)

    @cached_property
    def _reads_context(self) -> bool:
        return CONTEXT in self._binding.views.columns or CONTEXT in self._binding.views.under_sample

    @cached_property
    def _saved_replies_give_context(self) -> bool:
        """With no call to make, it is known from the start which replies left theirs out."""
        return self._caller is None and any(CONTEXT in each.reply.parts for each in self._log)


def question_of(target: Target, row: Json) -> str:
    """Return a hash of what the target is asked. A reply in the row counts if `input` names it."""
    for columns in (without_reply(row), row):
        with suppress(TargetError):
            asked = orjson.dumps(target.conversation(columns), option=orjson.OPT_SORT_KEYS)
            return xxh3_128_hexdigest(asked)
    return ""


def row_hash(row: Json) -> str:
    """Return a hash of what a function gets as its `row`."""
    return xxh3_128_hexdigest(orjson.dumps(without_reply(row), option=orjson.OPT_SORT_KEYS))


def _failed(line: Line, cause: str) -> Line:
    row = without_reply(orjson.loads(line.json)) | {"sample": {"error": cause}}
    return replace(line, json=orjson.dumps(row), fault=f"the target call failed: {cause}")
