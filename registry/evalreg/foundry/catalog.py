"""A project's evaluator catalog."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from evalreg.calls.pool import Pool
from evalreg.evidence.stamp import NOTICE, STAMP_KEY, Evidence
from evalreg.foundation.definition import (
    BUILTIN_PREFIX,
    DEFAULT_LEVELS,
    Definition,
    Details,
    Json,
    Published,
)
from evalreg.foundry.clients import segment
from evalreg.foundry.connection import PAGE_SIZE, Connection, text_field
from evalreg.foundry.notices import split_notices, with_notices
from evalreg.kinds import define


class Catalog:
    """Reads and writes the versions of a project's evaluators."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._call = connection.clients.call

    @property
    def _evaluators(self) -> Any:
        return self._connection.clients.sdk.evaluators

    def newest(self, builtin: bool = False) -> dict[str, Published]:
        """Return the newest listed version of each name. The listing lags behind creates."""
        listed = self._listing("builtin" if builtin else "custom")
        return {n: each for n, each in listed.items() if n.startswith(BUILTIN_PREFIX) == builtin}

    def newest_of_all(self) -> dict[str, Published]:
        """Return what `newest` does, for the custom evaluators and the built-ins together."""
        return self._listing("all")

    def _listing(self, kind: str) -> dict[str, Published]:
        action, newest = "list the evaluators", dict[str, Published]()
        pages = self._connection.pages(action, "/evaluators", type=kind, limit=PAGE_SIZE)
        for page in _read_ahead(pages):
            for listed in (_published(action, entry) for entry in page):
                newest[listed.name] = max(listed, newest.get(listed.name, listed), key=_number)
        return newest

    def versions(self, name: str) -> Iterator[Published]:
        """Yield a name's listed versions, newest first, reading a page at a time."""
        action, path = f"list the versions of `{name}`", f"/evaluators/{segment(name)}/versions"
        for page in self._connection.pages(action, path, may_lack=True, limit=PAGE_SIZE):
            listed = [_published(action, entry) for entry in page]
            yield from sorted(listed, key=_number, reverse=True)

    def get(self, name: str, version: str) -> Published | None:
        """Return one version, or None if the project says that it has no such version."""
        action = f"read version {version} of `{name}`"
        send = partial(self._call, self._evaluators.get_version, name, version)
        found = self._connection.find(action, send)
        return None if found is None else _published(action, found)

    def create(self, definition: Definition, metadata: Mapping[str, str]) -> Published:
        """Upload a new version, and return it as the project echoes it."""
        details = definition.details
        if evidence := Evidence.on(definition):
            metadata = {**metadata, STAMP_KEY: evidence.stamp()}
            notices = {NOTICE: evidence.describe()}
            details = replace(details, description=with_notices(notices, details.description))
        body = {key: value for key, value in _details(details).items() if value}
        body |= {"definition": definition.body, "metadata": dict(metadata)}
        if definition.contract.levels != DEFAULT_LEVELS:
            body["supported_evaluation_levels"] = list(definition.contract.levels)
        action = f"create a version of `{definition.name}`"
        send = partial(self._call, self._evaluators.create_version, definition.name, body)
        return _published(action, self._connection.write(action, send), write=True)

    def update_details(
        self, name: str, version: str, details: Details, notices: Mapping[str, str] | None = None
    ) -> Published:
        """Replace how a version is shown. It then has just the given `notices`."""
        description = with_notices(notices or {}, details.description)
        return self._update(name, version, _details(details) | {"description": description})

    def update_notes(self, before: Published, after: Published) -> Published:
        """Give a version the notices and metadata of `after`, sending only what differs."""
        body: Json = {}
        if after.notices != before.notices:
            body["description"] = with_notices(after.notices, before.definition.details.description)
        if after.metadata != before.metadata:
            body["metadata"] = dict(after.metadata)
        return self._update(before.name, before.version, body)

    def _update(self, name: str, version: str, body: Json) -> Published:
        action = f"update version {version} of `{name}`"
        send = partial(self._call, self._evaluators.update_version, name, version, body)
        return _published(action, self._connection.write(action, send), write=True)

    def delete(self, name: str, version: str) -> None:
        send = partial(self._call, self._evaluators.delete_version, name, version, has_body=False)
        self._connection.attempt(f"delete version {version} of `{name}`", send, write=True)

    def now(self) -> datetime:
        """Return the time by the server's clock, which is the one that stamps versions."""
        if not self._connection.clock.is_set:
            next(self._connection.pages("list the evaluators", "/evaluators", limit=1))
        return self._connection.clock.now()


def _details(details: Details) -> Json:
    return {
        "display_name": details.display_name,
        "description": details.description,
        "categories": list(details.categories),
    }


def _number(published: Published) -> int:
    return int(published.version) if published.version.isdecimal() else -1


def _published(action: str, entry: Json, *, write: bool = False) -> Published:
    name, version = (text_field(action, entry, key, write=write) for key in ("name", "version"))
    metadata = entry.get("metadata")
    stamps = {k: str(v) for k, v in metadata.items()} if isinstance(metadata, dict) else {}
    notices, description = split_notices(str(entry.get("description") or ""))
    definition = _definition(name, entry, description)
    if STAMP_KEY in stamps:
        stamped = replace(definition, calibration=stamps[STAMP_KEY])
        if Evidence.on(stamped):
            definition = stamped
        else:
            notices.pop(NOTICE, None)
    return Published(definition, version, _moment(entry.get("created_at")), stamps, notices)


def _definition(name: str, entry: Json, description: str) -> Definition:
    details = Details(str(entry.get("display_name") or ""), description)
    try:
        details = replace(details, categories=tuple(entry.get("categories") or ()))
        return define(name, entry["definition"], entry.get("supported_evaluation_levels"), details)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        # Registration checks little, and one team's malformed evaluator must not stop the others.
        body = {"type": "unreadable", "definition": repr(entry.get("definition"))}
        return define(name, body, None, details)


def _read_ahead(pages: Iterator[list[Json]]) -> Iterator[list[Json]]:
    """Ask for each page while the digests of the one before are computed."""
    with Pool(1, wait=False) as pool:
        coming = pool.submit(next, pages, None)
        while (page := coming.result()) is not None:
            coming = pool.submit(next, pages, None)
            yield page


def _moment(text: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
