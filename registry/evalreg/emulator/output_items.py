"""The route that pages through a run's results."""

from bisect import bisect
from itertools import accumulate

from evalreg.emulator.protocol import Refusal, Request, Response, Route, cursor_page, not_found
from evalreg.emulator.runs import RUN_PATH, Runs
from evalreg.emulator.service import Service
from evalreg.foundry.wire import decode, encode_loosely

_PASSED = {"any": "0, 1", "pass": "1", "fail": "0"}
#: A page of long rows is cut short at this size, so that memory does not grow with the rows.
_PAGE_BYTES = 2**21


class OutputItems:
    def __init__(self, service: Service, runs: Runs) -> None:
        self._store, self._faults, self._runs = service.store, service.faults, runs

    def routes(self) -> list[Route]:
        path = RUN_PATH + "/output_items"
        return [("GET", path, self._list), ("GET", path + "/{}", self._get)]

    def _get(self, _request: Request, eval_id: str, run_id: str, number: str) -> Response:
        self._runs.find(eval_id, run_id)
        sql = "SELECT body FROM items WHERE run = (SELECT serial FROM runs WHERE id = ?)"
        body = self._store.value(f"{sql} AND number = ?", run_id, number)
        if body is None or not (bodies := self._with_faults([number], [body])):
            raise not_found(f"The output item `{number}`")
        return Response(200, bodies[0])

    def _list(self, request: Request, eval_id: str, run_id: str) -> Response:
        self._runs.find(eval_id, run_id)
        limit, order = request.limit(20), request.choice("order", "asc", "desc")
        if limit > self._faults.slow_page_above:
            raise Refusal(504, "The page took too long", "GatewayTimeout")
        size = min(limit, self._faults.largest_page)
        beyond, start = (">", 0) if order == "asc" else ("<", 10**14)
        rows = self._store.query(
            "SELECT number, rowid, length(body) FROM items"
            f" WHERE run = (SELECT serial FROM runs WHERE id = ?) AND number {beyond} ?"
            f" AND passed IN ({_PASSED[request.choice('status', *_PASSED)]})"
            f" ORDER BY number {order} LIMIT ?",
            *(run_id, request.number("after", start), size + 1),
        )
        size = min(size, 1 + bisect(list(accumulate(row[2] for row in rows)), _PAGE_BYTES))
        chosen = ",".join(str(row[1]) for row in rows[:size])
        sql = f"SELECT number, body FROM items WHERE rowid IN ({chosen}) ORDER BY number {order}"
        found = self._store.query(sql)
        ids, bodies = [str(number) for number, _ in found], [body for _, body in found]
        if unlisted := self._faults.unlisted_items:
            bodies = [body for number, body in found if number not in unlisted]
        elif self._faults.shuffle_items or self._faults.edit_item:
            bodies = self._with_faults(ids, bodies)
        return cursor_page(bodies, ids, len(rows) > size)

    def _with_faults(self, ids: list[str], bodies: list[bytes]) -> list[bytes]:
        faults, items = self._faults, list(map(decode, bodies))
        if faults.shuffle_items:
            # Ids still rise, as they are the cursor; it is the rows that are out of order.
            faults.chance.shuffle(items)
            items = [item | {"id": number} for item, number in zip(items, ids, strict=True)]
        edited = map(faults.edit_item, items) if faults.edit_item else items
        return [encode_loosely(item) for item in edited if item is not None]
