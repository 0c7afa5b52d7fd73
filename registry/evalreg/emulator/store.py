"""The emulator's state: one SQLite file that several processes can share, and files beside it."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundry.wire import decode, encode

_FORMAT_1 = """
CREATE TABLE versions (name TEXT, number INTEGER, created REAL, body BLOB, UNIQUE (name, number));
CREATE TABLE datasets (name TEXT, version TEXT, blob TEXT, body BLOB, UNIQUE (name, version));
CREATE TABLE taxonomies (name TEXT UNIQUE, id TEXT, body BLOB);
CREATE TABLE evals (serial INTEGER PRIMARY KEY, id TEXT UNIQUE, body BLOB);
CREATE TABLE runs (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE,
    eval_id TEXT REFERENCES evals (id) ON DELETE CASCADE,
    body BLOB
);
CREATE INDEX runs_of_eval ON runs (eval_id, serial);
CREATE TABLE items (
    run INTEGER REFERENCES runs (serial) ON DELETE CASCADE,
    number INTEGER,
    passed INTEGER,
    body BLOB,
    UNIQUE (run, number)
);
"""
_FORMAT_2 = """
CREATE TABLE records (kind TEXT, id TEXT, body BLOB, UNIQUE (kind, id));
CREATE TABLE calls (id TEXT UNIQUE, trace TEXT UNIQUE, agent TEXT, moment REAL, body BLOB);
CREATE INDEX calls_of_agent ON calls (agent, moment);
"""
#: What each format adds to the one before it.
_STEPS = (_FORMAT_1, _FORMAT_2)
STATE_VERSION = len(_STEPS)


class Store:
    """The database, on one connection for all threads.

    A transaction shuts out other threads and processes.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._guard = threading.RLock()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(
                folder / "state.db", timeout=60, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._unusable(str(error)) from None
        try:
            # SQLite does not wait for its own lock while it changes the journal mode.
            with FileLock(folder / "state.guard"):
                version = self._prepare()
        except sqlite3.Error as error:
            self.close()
            raise self._unusable(str(error)) from None
        if version != STATE_VERSION:
            self.close()
            raise self._unusable(f"it has format {version}, and this evalreg reads {STATE_VERSION}")

    def close(self) -> None:
        with self._guard:
            self._db.close()

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._guard:
            return self._db.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.query(sql, *parameters)
        return rows[0][0] if rows else None

    def insert(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._guard:
            self._db.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the statements within one write. An inner transaction joins the outer one."""
        with self._guard:
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield

    def _prepare(self) -> int:
        for setting in (
            "page_size = 16384",
            "journal_mode = WAL",
            "synchronous = NORMAL",
            "foreign_keys = ON",
        ):
            self.query(f"PRAGMA {setting}")
        if steps := "".join(_STEPS[self.value("PRAGMA user_version") :]):
            self._db.executescript(f"BEGIN; {steps} PRAGMA user_version = {STATE_VERSION}; COMMIT;")
        return int(self.value("PRAGMA user_version"))

    def _unusable(self, reason: str) -> EvalregError:
        place = display(self.folder)
        hint = f"delete {place} to start afresh, then run `evalreg publish --env local`"
        return EvalregError(f"the emulator's state in {place} cannot be used: {reason}", hint)


class Records:
    """The stored objects of one kind, such as rules or agents, by their ids."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store, self._kind = store, kind

    def all(self) -> list[Json]:
        rows = self._store.query("SELECT body FROM records WHERE kind = ? ORDER BY id", self._kind)
        return [decode(body) for (body,) in rows]

    def get(self, identity: str) -> Json | None:
        sql = "SELECT body FROM records WHERE kind = ? AND id = ?"
        body = self._store.value(sql, self._kind, identity)
        return None if body is None else decode(body)

    def put(self, identity: str, record: Json) -> None:
        sql = "REPLACE INTO records VALUES (?, ?, ?)"
        self._store.query(sql, self._kind, identity, encode(record))

    def delete(self, identity: str) -> None:
        self._store.query("DELETE FROM records WHERE kind = ? AND id = ?", self._kind, identity)
