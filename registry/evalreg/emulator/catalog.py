"""The evaluator catalog's routes, with the service's numbering and its lagging reads."""

import re
from urllib.parse import urlencode

from evalreg.emulator import builtins, echo
from evalreg.emulator.protocol import (
    ASSET_PREFIX,
    AUTHOR,
    Request,
    Response,
    Route,
    answer,
    invalid,
    not_found,
    page,
)
from evalreg.emulator.service import Service
from evalreg.foundation.definition import BUILTIN_PREFIX, Json
from evalreg.foundry.wire import decode, encode

_DEFAULT_PAGE = 10
_NO_LIMIT = 2**62


class CatalogRoutes:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = service.store
        self._faults = service.faults

    def routes(self) -> list[Route]:
        return [
            ("GET", "/evaluators", self._list),
            ("GET", "/evaluators/{}/versions", self._list_versions),
            ("POST", "/evaluators/{}/versions", self._create),
            ("GET", "/evaluators/{}/versions/{}", self._get),
            ("PATCH", "/evaluators/{}/versions/{}", self._update),
            ("DELETE", "/evaluators/{}/versions/{}", self._delete),
        ]

    def find(self, name: str, version: str | None, lag: float = 0) -> Json:
        """Return a version, by default the newest, that is at least `lag` seconds old."""
        is_newest = version is None or (version == "latest" and name.startswith(BUILTIN_PREFIX))
        highest = _NO_LIMIT if is_newest else _number(version or "")
        found = self._versions(name, highest + 1, lag, 1)
        if not found or not (is_newest or found[0][0] == highest):
            raise not_found(
                f"The evaluator `{name}`" + (f", version {version}," if version else "")
            )
        entry: Json = decode(found[0][1])
        return entry

    def _versions(self, name: str, below: int, lag: float, most: int) -> list[tuple[int, bytes]]:
        if name.startswith(BUILTIN_PREFIX):
            return builtins.versions(name, below)[:most]
        return self._store.query(
            "SELECT number, body FROM versions WHERE name = ? AND number < ? AND created <= ?"
            " ORDER BY number DESC LIMIT ?",
            *(name, below, self._visible_until(lag), most),
        )

    def _visible_until(self, lag: float) -> float:
        """Return the time up to which creates are visible. With no lag, no clock hides any."""
        return self._service.now() - lag if lag else float("inf")

    def _list(self, request: Request) -> Response:
        kind = request.choice("type", "all", "builtin", "custom")
        after, size = request.query.get("continuationToken", ""), self._page_size(request)
        listed = builtins.newest(after) if kind != "custom" else []
        if kind != "builtin":
            listed += self._store.query(
                "SELECT name, body, max(number) FROM versions WHERE name > ? AND created <= ?"
                " GROUP BY name ORDER BY name LIMIT ?",
                *(after, self._visible_until(self._faults.listing_lag), size + 1),
            )
        return _page(request, [(row[0], row[1]) for row in sorted(listed)], size)

    def _list_versions(self, request: Request, name: str) -> Response:
        below, size = request.number("continuationToken", 10**14), self._page_size(request)
        listed = self._versions(name, below, self._faults.listing_lag, size + 1)
        if not listed and self._versions(name, below, 0, 1):
            # An unknown name is an empty list, but one that was just created is a 404.
            raise not_found(f"The evaluator `{name}`")
        return _page(request, [(str(number), body) for number, body in listed], size)

    def _page_size(self, request: Request) -> int:
        return min(request.limit(_DEFAULT_PAGE), self._faults.largest_page)

    def _get(self, _request: Request, name: str, version: str) -> Response:
        return answer(self.find(name, version, self._faults.read_lag))

    def _create(self, request: Request, name: str) -> Response:
        _require_custom(name)
        content = echo.content(request, name, noisy=self._faults.noisy_echo)
        with self._store.transaction():
            now = self._service.now()
            number, stamp = self._next_number(name, now), self._service.timestamp(now)
            entry = {
                "id": f"{ASSET_PREFIX}/evaluators/{name}/versions/{number}",
                "name": name,
                "version": str(number),
                "evaluator_type": "custom",
                "created_by": AUTHOR,
                "created_at": stamp,
                "modified_at": stamp,
            }
            body = encode(entry | content)
            self._store.query("REPLACE INTO versions VALUES (?, ?, ?, ?)", name, number, now, body)
        return Response(201, body)

    def _next_number(self, name: str, now: float) -> int:
        """Count from the highest that exists, so that a deleted version's number is used again."""
        sql = "SELECT number, created FROM versions WHERE name = ? ORDER BY number DESC LIMIT 1"
        number, created = next(iter(self._store.query(sql, name)), (0, float("-inf")))
        if max(now - created, 0) < self._faults.overwrite_window:
            self._service.overwritten.append((name, str(number)))
            return number
        return number + 1

    def _update(self, request: Request, name: str, version: str) -> Response:
        _require_custom(name)
        changes = echo.changes(request)
        with self._store.transaction():
            entry = self.find(name, version, self._faults.read_lag) | changes
            body = encode(entry | {"modified_at": self._service.timestamp()})
            sql = "UPDATE versions SET body = ? WHERE name = ? AND number = ?"
            self._store.query(sql, body, name, _number(version))
        return Response(200, body)

    def _delete(self, _request: Request, name: str, version: str) -> Response:
        _require_custom(name)
        if self._faults.delete_unknown_fails:
            self.find(name, version)
        sql = "DELETE FROM versions WHERE name = ? AND number = ?"
        self._store.query(sql, name, _number(version))
        return Response(204)


def _require_custom(name: str) -> None:
    if name.startswith(BUILTIN_PREFIX) or not re.fullmatch(r"[A-Za-z0-9_.~-]{1,256}", name):
        rule = f"1 to 256 letters, digits and `_.~-`, and does not start with `{BUILTIN_PREFIX}`"
        raise invalid(f"An evaluator's name has {rule}")


def _number(version: str) -> int:
    """Return 0, which no version has, for text that is no version."""
    return int(version) if re.fullmatch(r"[1-9][0-9]{0,14}", version) else 0


def _page(request: Request, listed: list[tuple[str, bytes]], size: int) -> Response:
    """`listed` holds each entry with the token that leads past it."""
    rest = {"nextLink": ""}
    if len(listed) > size:
        rest = {"continuationToken": listed[size - 1][0]}
        rest["nextLink"] = f"{request.origin}{request.path}?{urlencode({**request.query, **rest})}"
    return page("value", (body for _, body in listed[:size]), rest)
