"""The routes of datasets, which are records that point at a file in blob storage."""

import re
import uuid
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from evalreg.emulator.protocol import (
    ASSET_PREFIX,
    AUTHOR,
    TEXT,
    Refusal,
    Request,
    Response,
    Route,
    answer,
    invalid,
    needs_project,
    not_found,
    shape,
)
from evalreg.emulator.service import Service
from evalreg.emulator.storage import STORAGE_PATH, Storage
from evalreg.foundation.definition import Json
from evalreg.foundry.wire import decode, encode

_PATH = "/datasets/{}/versions/{}"
_RECORD = shape(["dataUri", "type"], dataUri=TEXT, type={"enum": ["uri_file", "uri_folder"]})


class DatasetRoutes:
    """The project's datasets.

    Records hold a blob's path and not its URL, since the port changes with each start.
    """

    def __init__(self, service: Service) -> None:
        self._service, self._store, self._storage = service, service.store, Storage(service)

    def routes(self) -> list[Route]:
        return [
            ("GET", "/datasets/{}/versions", self._list),
            ("GET", _PATH, self._get),
            ("PATCH", _PATH, self._create),
            ("DELETE", _PATH, self._delete),
            ("POST", _PATH + "/startPendingUpload", self._start_upload),
            ("POST", _PATH + "/credentials", self._credentials),
        ]

    def file(self, identity: str) -> Path:
        """Return the file of the dataset with this id."""
        found = re.fullmatch(rf"{ASSET_PREFIX}/data/([^/]+)/versions/([^/]+)", identity)
        if found is None:
            raise not_found(f"The dataset `{identity}`")
        return self._file_of(self._find(*found.groups())[0])

    def add(self, name: str, rows: Iterable[Json]) -> str:
        """Store rows as a new dataset, and return its id."""
        blob = f"{STORAGE_PATH}/{uuid.uuid4().hex}/rows.jsonl"
        self._storage.write(self._file_of(blob), (encode(row) + b"\n" for row in rows))
        return self._record(name, "1", blob)

    def _file_of(self, blob: str) -> Path:
        container, _, name = blob.removeprefix(f"{STORAGE_PATH}/").partition("/")
        return self._storage.file(container, unquote(name))

    def _find(self, name: str, version: str) -> tuple[str, bytes]:
        sql = "SELECT blob, body FROM datasets WHERE name = ? AND version = ?"
        for blob, body in self._store.query(sql, name, version):
            return blob, body
        raise not_found(f"The dataset `{name}`, version {version},")

    def _record(self, name: str, version: str, blob: str) -> str:
        identity, now = f"{ASSET_PREFIX}/data/{name}/versions/{version}", self._service.timestamp()
        record = {
            "id": identity,
            "name": name,
            "version": version,
            "displayName": name,
            "description": None,
            "tags": {},
            "type": "uri_file",
            "isReference": False,
            "connectionName": None,
            "systemData": {"createdAt": now, "createdBy": AUTHOR, "lastModifiedAt": now},
        }
        with self._store.transaction():
            self._require_new(name, version)
            sql = "INSERT INTO datasets VALUES (?, ?, ?, ?)"
            self._store.query(sql, name, version, blob, encode(record))
        return identity

    def _require_new(self, name: str, version: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,255}", name) or "/" in version:
            message = "A dataset's name has 1 to 255 letters, digits, `_` and `-`"
            raise invalid(message)
        if self._store.value(
            "SELECT 1 FROM datasets WHERE name = ? AND version = ?", name, version
        ):
            raise Refusal(409, f"Version {version} of `{name}` exists already", inner="Conflict")

    def _list(self, request: Request, name: str) -> Response:
        rows = self._store.query("SELECT blob, body FROM datasets WHERE name = ?", name)
        return answer({"value": [_shown(request, *row) for row in rows], "nextLink": ""})

    def _get(self, request: Request, name: str, version: str) -> Response:
        return answer(_shown(request, *self._find(name, version)))

    def _create(self, request: Request, name: str, version: str) -> Response:
        body = request.json(_RECORD)
        if body["type"] == "uri_folder":
            raise needs_project("A dataset that is a folder")
        blob = urlsplit(body["dataUri"]).path
        if not self._file_of(blob).is_file():
            raise Refusal(400, "`dataUri` names no file that was uploaded to the emulator")
        self._record(name, version, blob)
        return self._get(request, name, version)

    def _delete(self, _request: Request, name: str, version: str) -> Response:
        with self._store.transaction():
            blob, _ = self._find(name, version)
            self._store.query("DELETE FROM datasets WHERE name = ? AND version = ?", name, version)
            if not self._store.value("SELECT 1 FROM datasets WHERE blob = ?", blob):
                self._file_of(blob).unlink(missing_ok=True)
        return Response(204)

    def _start_upload(self, request: Request, name: str, version: str) -> Response:
        self._require_new(name, version)
        grant = self._signed_reference(request, uuid.uuid4().hex, "w")
        pending = {"pendingUploadId": None, "pendingUploadType": "BlobReference"}
        return answer(grant | pending | {"version": version})

    def _credentials(self, request: Request, name: str, version: str) -> Response:
        return answer(
            self._signed_reference(request, self._find(name, version)[0].split("/")[2], "r")
        )

    def _signed_reference(self, request: Request, container: str, permission: str) -> Json:
        url = f"{request.origin}{STORAGE_PATH}/{container}"
        signed = f"{url}?sp={permission}&sig={self._storage.signature(container, permission)}"
        credential = {"type": "SAS", "credentialType": "SAS", "sasUri": signed}
        reference = {"blobUri": url, "storageAccountArmId": "emulator", "credential": credential}
        return {"blobReference": reference, "blobReferenceForConsumption": reference}


def _shown(request: Request, blob: str, body: bytes) -> Json:
    return {**decode(body), "dataUri": request.origin + blob}
