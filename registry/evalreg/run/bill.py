"""What a run paid for: the calls of all its parts, and none that another run made."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from evalreg.reply import Reply
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Summary
from evalreg.verdict.costs import Costs

_CALL = msgspec.json.Decoder(tuple[float | None, int | None])


def note_judge_call(folder: RunFolder, result: Mapping[str, object]) -> None:
    """Put a verdict on the bill, unless it took nothing, as from the cache. It is thread-safe."""
    if (call := (result.get("seconds"), result.get("tokens"))) != (None, None):
        _note(folder.judge_calls_file, call)


def note_lead_in_call(folder: RunFolder, reply: Reply) -> None:
    """Put a turn on the bill that was played only for a later one, and so is in no log."""
    _note(folder.lead_in_calls_file, (reply.seconds, reply.tokens))


def _note(path: Path, call: tuple[object, object]) -> None:
    with path.open("ab") as file:
        file.write(msgspec.json.encode(call) + b"\n")


def with_bill(figures: Summary, folder: RunFolder) -> Summary:
    """Return the figures with the sums of the calls made. Those that gates use stay as graded."""
    costs = {}
    if folder.answers_file.exists():
        from evalreg.targets.answer_log import AnswerLog

        costs["target"] = Costs()
        with AnswerLog(folder.answers_file) as log:
            for reply in (each.reply for each in log if not each.is_reused):
                costs["target"].add(reply.seconds, reply.tokens)
    for who, path in (("target", folder.lead_in_calls_file), ("judge", folder.judge_calls_file)):
        if not path.exists():
            continue
        costs.setdefault(who, Costs())
        with path.open("rb") as calls:
            for line in calls:
                # A line may have been cut off by a kill.
                with suppress(ValueError):
                    costs[who].add(*_CALL.decode(line))
    usage = dict(figures.usage)
    for who, each in costs.items():
        paid = each.usage()
        if who in usage or paid.calls:
            graded = usage.get(who, paid)
            usage[who] = replace(graded, calls=paid.calls, seconds=paid.seconds, tokens=paid.tokens)
    return replace(figures, usage=usage)
