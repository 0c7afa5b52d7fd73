"""What a run paid for: the calls of all its parts, answered or not, and none of another run."""

import threading
from contextlib import suppress
from dataclasses import replace

import msgspec

from evalreg.store.figures import Usage
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Summary

_ENTRY = msgspec.json.Decoder(tuple[str, int, float | None, int | None])


class Bill:
    """The calls, seconds and tokens of the `target` and the `judge`. Any thread may add to it."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._sums: dict[str, Usage] = {}
        if folder.bill_file.exists():
            self._read()
        elif folder.answers_file.exists():
            self._note_answers_of_0_2_0()

    def add(self, who: str, calls: int, seconds: float | None, tokens: int | None) -> None:
        """Count calls that a later part of the run would see for itself, as those in a project."""
        with self._lock:
            old = self._sums.get(who, Usage(0))
            seconds = old.seconds if seconds is None else (old.seconds or 0) + seconds
            tokens = old.tokens if tokens is None else (old.tokens or 0) + tokens
            self._sums[who] = Usage(old.calls + calls, seconds, tokens)

    def note(self, who: str, calls: int, seconds: float | None, tokens: int | None) -> None:
        """Count a call from this machine, or what it took, where no kill can lose it."""
        self.add(who, calls, seconds, tokens)
        with self._folder.bill_file.open("ab") as file:
            # The line break comes first, since a kill may have cut the last line off.
            file.write(b"\n" + msgspec.json.encode((who, calls, seconds, tokens)))

    def stamp(self, figures: Summary) -> Summary:
        """Return the figures with these sums. Those that gates use stay as they were graded."""
        usage = dict(figures.usage)
        # The answers that another run gave cost this one nothing.
        free = {"target": Usage(0)} if self._folder.answers_file.exists() else {}
        for who, paid in (free | self._sums).items():
            seconds = paid.seconds and round(paid.seconds, 3)
            graded = usage.get(who, paid)
            usage[who] = replace(graded, calls=paid.calls, seconds=seconds, tokens=paid.tokens)
        return replace(figures, usage=usage)

    def _read(self) -> None:
        with self._folder.bill_file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    self.add(*_ENTRY.decode(line))

    def _note_answers_of_0_2_0(self) -> None:
        """That release kept no bill, so its answers are all that is known of its calls."""
        from evalreg.targets.answer_log import AnswerLog, read_header

        if read_header(self._folder.answers_file).options is not None:
            with AnswerLog(self._folder.answers_file) as log:
                for each in log:
                    self.note("target", 1, each.reply.seconds, each.reply.tokens)
