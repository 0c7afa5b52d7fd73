"""The replies of a simulation that has not ended well, kept so that `--resume` can go on."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from evalreg.context import Context
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count
from evalreg.targets.answer_log import AnswerLog, LogHeader, start_log


class SavedReplies:
    """The logs of one simulation. They are named after its `settings`, so no other finds them."""

    def __init__(self, context: Context, settings: Json, *, resume: bool) -> None:
        self._listener = context.listener
        self._folder = context.config.state_folder() / "simulations"
        text = json.dumps(settings, sort_keys=True, default=str)
        self._key = hashlib.sha256(text.encode()).hexdigest()[:16]
        earlier = max(self._folder.glob(f"{self._key}-*.jsonl"), default=None)
        if resume and earlier is None:
            message = "no unfinished simulation has this target and these probes"
            raise EvalregError(message, "give the options that it had, or leave out `--resume`")
        if earlier and not resume:
            self._listener.note("Starting afresh; `--resume` would finish the last simulation")
        name = f"{self._key}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{os.getpid()}.jsonl"
        path = earlier if earlier and resume else self._folder / name
        self._log, self._is_new = AnswerLog(path, to_add=True), not resume

    @contextmanager
    def open(self) -> Iterator[AnswerLog]:
        """Yield the log. If the block raises, the user is told how to go on."""
        if self._is_new:
            start_log(self._log.path, LogHeader(self._key))
        try:
            with self._log:
                yield self._log
        except BaseException:
            self.keep()
            raise

    def keep(self) -> None:
        """Say how to go on. An empty log is deleted, as it would hide an earlier one."""
        if answers := len(self._log):
            saved = count(answers, "answer")
            self._listener.note(f"{saved} saved; to go on, add `--resume` to the same command")
        elif self._is_new:
            self._log.path.unlink(missing_ok=True)

    def discard(self) -> None:
        for path in self._folder.glob(f"{self._key}-*.jsonl"):
            path.unlink(missing_ok=True)
