"""Calling a target that lives on this machine, and keeping its replies with the rows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import orjson

from evalreg.definition import Json
from evalreg.listener import Listener
from evalreg.suites.datasets.staging import Dataset
from evalreg.suites.target import Target, TargetError, with_reply


def answer_rows(
    dataset: Dataset,
    target: Target,
    reply: Callable[[list[Json]], Json],
    retries: int,
    listener: Listener,
) -> int:
    """Rewrite the dataset's file with a reply, or the failure, in each row's `sample`.

    Returns how many failed calls were repeated.
    """

    def answer(row: Json) -> tuple[Json, int]:
        for attempt in range(retries + 1):
            try:
                return with_reply(row, reply(target.conversation(row))), attempt
            except TargetError as error:
                failure = error.message
        return row | {"sample": {"error": failure}}, retries

    answered, repeated, done = dataset.file.with_suffix(".answered"), 0, 0
    threads = ThreadPoolExecutor(target.concurrency)
    try:
        with answered.open("wb") as file:
            for block in dataset.blocks():
                for row, attempts in threads.map(answer, block.rows):
                    file.write(orjson.dumps(row) + b"\n")
                    repeated, done = repeated + attempts, done + 1
                    listener.progress("Calling the target", done, dataset.count)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    answered.replace(dataset.file)
    return repeated


def failure_in(row: Json) -> str | None:
    """Return why the call for an answered row failed, if it did."""
    error = row["sample"].get("error")
    return None if error is None else f"the target call failed: {error}"
