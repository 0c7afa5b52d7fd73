"""A run's summary as the Python API returns it, ready for a test or a notebook."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import orjson

from evalreg.definition import Json
from evalreg.reply import Reply, UnreadableReplyError
from evalreg.reply.views import without_reply
from evalreg.results.result import Record, outcome_of
from evalreg.store import summary
from evalreg.store.saved_records import answer_of, results_of, rows_of
from evalreg.text import inert


class Summary(summary.Summary):
    """A run's verdict and figures, as `summary.json` has them, with ways to its rows."""

    @classmethod
    def of(cls, figures: summary.Summary) -> Self:
        return cls(**vars(figures))

    def check(self) -> None:
        """Unless the run passed, raise `AssertionError` with its failed gates and worst rows."""
        # pytest then shows the test's own line, and not this one.
        __tracebackhide__ = True
        if self.passed:
            return
        from evalreg.reports import terminal, wording

        verdict = f"{self.suite} {wording.verdict(self).lower()}: {wording.grounds(self)}"
        report = [line for line, _ in terminal.render(self)]
        raise AssertionError(inert("\n".join([verdict, "", *report])))

    def records(self) -> Iterator[dict[str, str | float | bool | None]]:
        """Yield a flat dict for each trial of each row, as `pandas.DataFrame` takes them.

        They are read from the run folder. Raises `InputError` if that is damaged.
        """
        for record, columns in rows_of(self):
            flat = {"row": record["row"], "id": record["id"], "trial": record.get("trial", 1)}
            flat |= {f"inputs.{name}": value for name, value in without_reply(columns).items()}
            flat |= _reply_columns(record, columns)
            for name, result in results_of(record).items():
                flat[f"{name}.outcome"] = outcome_of(result)
                flat |= {f"{name}.{key}": result.get(key) for key in _RESULT_KEYS}
            yield {name: _cell(value) for name, value in flat.items()}


_RESULT_KEYS = ("score", "passed", "reason", "error")


def _reply_columns(record: Record, columns: Json) -> Json:
    reply = None
    with suppress(UnreadableReplyError):
        reply = Reply.from_row(columns)
    return {
        "answer": reply.text if reply and "answer" not in record else answer_of(record, columns),
        "tool_calls": reply.tool_calls if reply else None,
        "seconds": record.get("seconds"),
        "tokens": record.get("tokens"),
    }


def _cell(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, dict | list) else value
