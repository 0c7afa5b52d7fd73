"""Requests, answers and refusals, in the service's shapes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import Any

import jsonschema_rs
import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.text import shorten
from evalreg.foundry.wire import encode

PROJECT_PATH = "/api/projects/local"
#: How the id of everything in the project starts.
ASSET_PREFIX = "azureai://accounts/emulator/projects/local"
AUTHOR = "evalreg emulator"
MAX_JSON_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Response:
    status: int
    content: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)


def answer(body: Any, status: int = 200) -> Response:
    return Response(status, encode(body))


class Refusal(Exception):
    """A request, or a run, that the service would refuse. `inner` is the more specific code."""

    def __init__(
        self, status: int, message: str, code: str = "UserError", inner: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.code, self.inner = status, message, code, inner

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        inner = {"code": self.inner} if self.inner else None
        error = {"code": self.code, "message": self.message, "target": None}
        error_body = error | {"details": [inner] if inner else [], "innerError": inner}
        body = {"error": error_body, "componentName": "emulator", "statusCode": self.status}
        return Response(
            self.status, encode(body), {"x-ms-error-code": self.code, **(headers or {})}
        )


def not_found(what: str) -> Refusal:
    return Refusal(404, f"{what} was not found", inner="NotFoundError")


def invalid(message: str) -> Refusal:
    return Refusal(400, message, inner="ArgumentInvalid")


def needs_project(what: str) -> Refusal:
    message = f"{what} needs a Foundry project: the emulator cannot compute it"
    return Refusal(400, message, inner="NotEmulated")


@dataclass
class Request:
    """An HTTP request to the emulator at `origin`.

    Its body is read on demand, since a blob can be large.
    """

    method: str
    origin: str
    path: str
    query: Mapping[str, str]
    #: By lower-case name.
    headers: Mapping[str, str]
    stream: BufferedIOBase
    unread: int

    def chunks(self) -> Iterator[bytes]:
        while self.unread:
            chunk = self.stream.read(min(self.unread, 2**20))
            if not chunk:
                raise ConnectionError("the client left before it had sent its request")
            self.unread -= len(chunk)
            yield chunk

    def body(self) -> bytes:
        if self.unread > MAX_JSON_BYTES:
            raise Refusal(413, f"The request is larger than {MAX_JSON_BYTES:,} bytes")
        return b"".join(self.chunks())

    def json(self, schema: Json) -> Json:
        """Return the body, refusing one that is not an object of the given shape."""
        try:
            body: Json = orjson.loads(self.body())
            # What is nested too deeply to be written again could not be stored.
            orjson.dumps(body)
        except (orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
            raise Refusal(400, f"The request's body is not usable JSON: {error}") from None
        try:
            jsonschema_rs.validate({"type": "object", **schema}, body)
        except jsonschema_rs.ValidationError as error:
            place = ".".join(map(str, error.instance_path)) or "the body"
            message = f"Invalid request at {place}: {shorten(error.message, 200)}"
            raise invalid(message) from None
        return body

    def number(self, name: str, default: int) -> int:
        given = self.query.get(name, str(default))
        if not re.fullmatch(r"[0-9]{1,15}", given):
            raise invalid(f"`{name}` must be a whole number")
        return int(given)

    def limit(self, default: int) -> int:
        if not 1 <= (limit := self.number("limit", default)) <= 100:
            raise invalid("`limit` must be from 1 to 100")
        return limit

    def choice(self, name: str, *allowed: str) -> str:
        """Return a query parameter that is one of `allowed`, by default the first."""
        if (given := self.query.get(name, allowed[0])) not in allowed:
            raise invalid(f"`{name}` must be one of {allowed}")
        return given

    def require_preview(self) -> None:
        if "Evaluations=V1Preview" not in self.headers.get("foundry-features", ""):
            message = "This needs the header `Foundry-Features: Evaluations=V1Preview`"
            raise Refusal(400, message, "PreviewFeatureRequired")


#: A method, a path in which each `{}` is a parameter, and what answers it.
Route = tuple[str, str, Callable[..., Response]]


def page(key: str, entries: Iterable[bytes], rest: Json) -> Response:
    """Return a page of entries that are JSON already."""
    return Response(200, b'{"%b":[%b],%b' % (key.encode(), b",".join(entries), encode(rest)[1:]))


def cursor_page(entries: Iterable[bytes], ids: list[str], has_more: bool) -> Response:
    """Return a page of the evals API."""
    first, last = (ids[0], ids[-1]) if ids else ("", "")
    return page("data", entries, {"first_id": first, "last_id": last, "has_more": has_more})


def shape(required: Iterable[str] = (), /, **properties: Json) -> Json:
    """Return the JSON Schema of an object in a request."""
    return {"type": "object", "required": list(required), "properties": properties}


def by_type(**variants: Json) -> Json:
    """Return the JSON Schema of an object whose `type` says which of `variants` it is."""
    cases = [{"if": shape(type={"const": name}), "then": rest} for name, rest in variants.items()]
    return shape(["type"], type={"enum": list(variants)}) | {"allOf": cases}


TEXT: Json = {"type": "string"}
POSITIVE: Json = {"type": "integer", "minimum": 1}
OPTIONAL_TEXT: Json = {"type": ["string", "null"]}
TEXT_MAP: Json = {"type": ["object", "null"], "additionalProperties": TEXT}
