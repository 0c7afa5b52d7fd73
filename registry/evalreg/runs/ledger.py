"""Each row's results and captured reply, kept on disk: they arrive in any order, and again."""

import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import orjson

from evalreg.definition import Json
from evalreg.suites.datasets.staging import Block
from evalreg.suites.run_folder import Result


@dataclass
class Entry:
    """What is known of one row. `sample` is the target's reply, where one was captured."""

    results: dict[str, Result]
    sample: Json | None = None
    target_failed: bool = False

    def errors(self) -> set[str]:
        return {name for name, result in self.results.items() if result["error"]}


class Ledger:
    def __enter__(self) -> Self:
        # With no name, SQLite spills to a temporary file that it deletes itself.
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE rows (idx INTEGER PRIMARY KEY, entry BLOB, errored INTEGER)")
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def put(self, index: int, entry: Entry) -> None:
        row = (index, orjson.dumps(entry), bool(entry.errors()))
        self._db.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", row)

    def get(self, index: int) -> Entry:
        (stored,) = self._db.execute("SELECT entry FROM rows WHERE idx = ?", (index,)).fetchone()
        return Entry(**orjson.loads(stored))

    def entries(self, block: Block) -> list[Entry]:
        return [entry for _, entry in self._select(block, "1")]

    def errored_criteria(self) -> Collection[str]:
        stored = self._db.execute("SELECT entry FROM rows WHERE errored")
        return {name for (each,) in stored for name in Entry(**orjson.loads(each)).errors()}

    def errored(self, blocks: Iterator[Block]) -> Iterator[tuple[int, bytes, Entry]]:
        """Yield the index, the line and the entry of each row that has an error."""
        for block in blocks:
            for index, entry in self._select(block, "errored"):
                yield index, block.lines[index - block.start], entry

    def _select(self, block: Block, condition: str) -> list[tuple[int, Entry]]:
        query = (
            f"SELECT idx, entry FROM rows WHERE idx >= ? AND idx < ? AND {condition} ORDER BY idx"
        )
        found = self._db.execute(query, (block.start, block.start + len(block.lines)))
        return [(index, Entry(**orjson.loads(stored))) for index, stored in found]
