"""A project's datasets: their records in the project, and their files in blob storage."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from azure.core.exceptions import AzureError

from evalreg.foundation.definition import Json
from evalreg.foundation.endpoints import is_loopback
from evalreg.foundation.errors import ServiceError
from evalreg.foundry.clients import log_reply, reply_of, segment
from evalreg.foundry.connection import Connection, text_field
from evalreg.foundry.network import azure_transport
from evalreg.foundry.replies import HttpReply, unexpected

if TYPE_CHECKING:
    from azure.storage.blob import BlobClient

# The storage SDK would hold up to 64 MiB of a file in memory.
_BLOCK_BYTES = 4 * 2**20


class Datasets:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._call = connection.clients.call

    @property
    def _datasets(self) -> Any:
        return self._connection.clients.sdk.datasets

    def upload(self, name: str, version: str, path: Path) -> str:
        """Register a file and return its id. An existing version is reused: name it by content."""
        action = f"upload the dataset `{name}`"
        try:
            dataset = self._find(name, version) or self._register(action, name, version, path)
        except ServiceError as error:
            # Another job, or an attempt whose reply was lost, got there first.
            if error.status != 409 or not (winner := self._find(name, version)):
                raise
            dataset = winner
        return text_field(action, dataset, "id")

    def download(self, name: str, version: str | None, folder: Path) -> tuple[str, Path]:
        """Save a dataset, by default its newest version, in `folder`. Return its id and file."""
        action = f"download the dataset `{name}`"
        dataset = self._newest(name) if version is None else self._find(name, version)
        if dataset is None:
            wanted = f"`{name}`" + (f" with version {version}" if version else "")
            hint = "check the name and the version under Data in the Foundry portal"
            raise ServiceError(f"the project has no dataset {wanted}", hint, status=404)
        if dataset.get("type") == "uri_folder":
            hint = "register the file that holds the rows as a dataset of its own"
            raise ServiceError(f"the dataset `{name}` is a folder", hint)
        identity, version, url = (
            text_field(action, dataset, k) for k in ("id", "version", "dataUri")
        )
        send = partial(self._call, self._datasets.get_credentials, name, version)
        signature = _signed_url(action, self._connection.read(action, send)).partition("?")[2]
        # Nothing that the service names becomes a path here but the file's extension.
        suffix = "".join(filter(str.isalnum, PurePosixPath(urlsplit(url).path).suffix))
        path = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.{suffix or 'jsonl'}"
        self._transfer(action, f"{url}?{signature}", partial(_save, path))
        return identity, path

    def delete(self, name: str, version: str) -> None:
        send = partial(self._call, self._datasets.delete, name, version, has_body=False)
        self._connection.attempt(f"delete the dataset `{name}`", send, write=True)

    def _find(self, name: str, version: str) -> Json | None:
        send = partial(self._call, self._datasets.get, name, version)
        return self._connection.find(f"read the dataset `{name}`", send)

    def _newest(self, name: str) -> Json | None:
        action, path = f"list the versions of `{name}`", f"/datasets/{segment(name)}/versions"
        pages = self._connection.pages(action, path, may_lack=True)
        return max((dataset for page in pages for dataset in page), key=_age, default=None)

    def _register(self, action: str, name: str, version: str, path: Path) -> Json:
        """Each step names the version and the file, so each is safe to repeat."""
        wanted = {"pendingUploadType": "BlobReference"}
        send = partial(self._call, self._datasets.pending_upload, name, version, wanted)
        container, _, signature = _signed_url(
            action, self._connection.read(action, send)
        ).partition("?")
        url = f"{container}/{quote(path.name)}"
        self._transfer(action, f"{url}?{signature}", partial(_send, path))
        record = {"dataUri": url, "type": "uri_file"}
        send = partial(self._call, self._datasets.create_or_update, name, version, record)
        return self._connection.read(action, send)

    def _transfer(self, action: str, url: str, move: Callable[[BlobClient], None]) -> None:
        """Move a file through a client of our own: the SDK's takes no proxy or certificates."""
        is_local = is_loopback(url) and is_loopback(self._connection.clients.endpoint)
        if not url.startswith(("https://", "http://") if is_local else "https://"):
            raise unexpected(action, "names storage that is not reached over https")

        def send() -> HttpReply:
            try:
                with _blob_client(url) as blob:
                    move(blob)
            except AzureError as error:
                return reply_of(error)
            except ValueError:
                raise unexpected(action, "names no file in blob storage") from None
            return HttpReply(200)

        self._connection.attempt(action, send, write=False)


def _blob_client(url: str) -> BlobClient:
    from azure.storage.blob import BlobClient

    return BlobClient.from_blob_url(
        url,
        transport=azure_transport(url),
        retry_total=0,
        permit_redirects=False,
        max_single_put_size=_BLOCK_BYTES,
        max_single_get_size=_BLOCK_BYTES,
        raw_response_hook=lambda exchange: log_reply(
            exchange.http_request.method, url, exchange.http_response.status_code
        ),
    )


def _send(path: Path, blob: BlobClient) -> None:
    with path.open("rb") as file:
        blob.upload_blob(file, overwrite=True)


def _save(path: Path, blob: BlobClient) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            blob.download_blob().readinto(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _signed_url(action: str, grant: Json) -> str:
    reference = grant.get("blobReference") or grant.get("blobReferenceForConsumption") or {}
    return text_field(action, reference.get("credential") or {}, "sasUri")


def _age(dataset: Json) -> tuple[str, int, str]:
    """Order by creation, since a version can be any text; then as numbers order."""
    version = str(dataset.get("version"))
    return str((dataset.get("systemData") or {}).get("createdAt") or ""), len(version), version
