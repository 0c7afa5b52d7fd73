"""A project's evals, their runs and their results, as the service's own JSON."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from urllib.parse import urlencode

from evalreg.foundation.definition import Json
from evalreg.foundation.text import mended
from evalreg.foundry.clients import segment
from evalreg.foundry.connection import PAGE_SIZE, Connection, entries, text_field
from evalreg.foundry.replies import HttpReply, unexpected
from evalreg.foundry.wire import encode

_PAGES_BEFORE_GROWING = 20


class Evals:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._call = connection.clients.call_openai

    def list_evals(self) -> Iterator[Json]:
        """Yield the evals, newest first, reading a page at a time."""
        return self._listing("list the evals", "/evals", "desc")

    def get_eval(self, eval_id: str) -> Json | None:
        send = partial(self._call, "GET", _path(eval_id))
        return self._connection.find(f"read the eval {eval_id}", send)

    def create_eval(self, payload: Json) -> Json:
        """Create an eval from the arguments of `evals.create`."""
        return self._create("create the eval", "/evals", payload)

    def set_metadata(self, eval_id: str, metadata: Json) -> None:
        """Replace an eval's metadata, which is safe to repeat."""
        send = partial(self._call, "POST", _path(eval_id), encode({"metadata": metadata}))
        self._connection.attempt(f"update the eval {eval_id}", send, write=False)

    def delete_eval(self, eval_id: str) -> None:
        send = partial(self._call, "DELETE", _path(eval_id))
        self._connection.attempt(f"delete the eval {eval_id}", send, write=True)

    def list_runs(self, eval_id: str) -> Iterator[Json]:
        """Yield an eval's runs, newest first."""
        return self._listing(f"list the runs of {eval_id}", f"{_path(eval_id)}/runs", "desc")

    def create_run(self, eval_id: str, payload: Json) -> Json:
        """Start a run from the arguments of `evals.runs.create`."""
        return self._create("start the run", f"{_path(eval_id)}/runs", payload)

    def get_run(self, eval_id: str, run_id: str) -> Json:
        send = partial(self._call, "GET", _path(eval_id, run_id))
        return mended(self._connection.read(f"read the run {run_id}", send))

    def cancel_run(self, eval_id: str, run_id: str) -> None:
        send = partial(self._call, "POST", f"{_path(eval_id, run_id)}/cancel")
        # Cancelling twice is harmless, and a run that goes on costs money.
        self._connection.attempt(f"cancel the run {run_id}", send, write=False)

    def output_items(self, eval_id: str, run_id: str, total: int = 0) -> Iterator[Json]:
        """Yield every output item of a run, in the service's order.

        A listing has been seen to lack items that could be read by their ids, which count from 1.
        So those up to `total` are asked for, until one is not there.
        """
        action, path = f"read the results of {run_id}", f"{_path(eval_id, run_id)}/output_items"
        listed, missing = bytearray(total + 1), total
        for item in self._listing(action, path):
            missing -= 1
            if (number := str(item.get("id"))).isdecimal() and int(number) <= total:
                listed[int(number)] = True
            yield mended(item)
        for unlisted in islice((n for n in range(1, total + 1) if not listed[n]), max(missing, 0)):
            found = self._connection.find(action, partial(self._call, "GET", f"{path}/{unlisted}"))
            if found is None:
                return
            yield mended(found)

    def create_taxonomy(self, name: str, body: Json) -> Json:
        """Create or replace the taxonomy from which a red-team run draws its attacks."""
        action, clients = f"create the taxonomy `{name}`", self._connection.clients
        send = partial(clients.call, clients.sdk.beta.evaluation_taxonomies.create, name, body)
        taxonomy = self._connection.write(action, send)
        text_field(action, taxonomy, "id", write=True)
        return taxonomy

    def _create(self, action: str, path: str, payload: Json) -> Json:
        body = {**payload, **(payload.get("extra_body") or {})}
        body.pop("extra_body", None)
        created = self._connection.write(action, partial(self._call, "POST", path, encode(body)))
        text_field(action, created, "id", write=True)
        return created

    def _listing(self, action: str, path: str, order: str | None = None) -> Iterator[Json]:
        query: Json = {"order": order} if order else {}
        size, cursors = _PageSize(), set()

        def send() -> HttpReply:
            reply = self._call("GET", f"{path}?{urlencode({'limit': size.limit, **query})}")
            size.adapt(reply)
            return reply

        while True:
            page = self._connection.read(action, send)
            listed, has_more = entries(action, page, "data"), page.get("has_more")
            cursor = str(page.get("last_id") or (listed and listed[-1].get("id")) or "")
            if (cursor in cursors and (listed or has_more)) or (has_more and not cursor):
                raise unexpected(action, "promises more, but leads to no new page")
            yield from listed
            if not has_more:
                return
            cursors.add(cursor)
            query["after"] = cursor


class _PageSize:
    """Shrinks where a page of long rows times out, and grows back slowly in case it was chance."""

    def __init__(self) -> None:
        self.limit, self._streak = PAGE_SIZE, 0

    def adapt(self, reply: HttpReply) -> None:
        if reply.is_inconclusive:
            self.limit, self._streak = max(self.limit // 4, 1), 0
        elif reply.is_success:
            self._streak += 1
            if self._streak % _PAGES_BEFORE_GROWING == 0:
                self.limit = min(self.limit * 2, PAGE_SIZE)


def _path(eval_id: str, run_id: str | None = None) -> str:
    return f"/evals/{segment(eval_id)}" + ("" if run_id is None else f"/runs/{segment(run_id)}")
