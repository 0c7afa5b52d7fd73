"""One Foundry project, reached through the Azure SDK. The emulator is reached the same way."""

from functools import partial
from typing import Self
from urllib.parse import quote

from evalreg.foundation.endpoints import safe_url
from evalreg.foundry.agents import Agents
from evalreg.foundry.catalog import Catalog
from evalreg.foundry.clients import Clients
from evalreg.foundry.connection import Connection
from evalreg.foundry.datasets import Datasets
from evalreg.foundry.evals import Evals
from evalreg.foundry.login import Identity
from evalreg.foundry.rules import Rules
from evalreg.foundry.timing import Timing

__all__ = ["Project", "Timing"]


class Project:
    """Safe to share between threads. Whatever fails raises `ServiceError`.

    An https endpoint is given an Azure token. An http one, on loopback, is given `token`.
    """

    def __init__(self, endpoint: str, token: str | None = None) -> None:
        self.endpoint = safe_url(endpoint, "the project's endpoint")
        self._clients = Clients(self.endpoint, token)
        self._connection = Connection(self._clients)
        self.catalog = Catalog(self._connection)
        self.evals = Evals(self._connection)
        self.datasets = Datasets(self._connection)
        self.agents = Agents(self._connection)
        self.rules = Rules(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clients.close()

    @property
    def timing(self) -> Timing:
        """The real service's figures, until our emulator has answered with its own."""
        return self._connection.timing

    def identity(self) -> Identity | None:
        """Log in, and return as whom. A server on loopback is sent no Azure identity."""
        return self._clients.login.identity()

    def deployed_model(self, name: str) -> tuple[str, str] | None:
        """Return the model of a deployment and its version, or None if there is no such one."""
        send = partial(self._clients.get, f"/deployments/{quote(name, safe='')}", "api-version=v1")
        found = self._connection.find(f"read the deployment `{name}`", send) or {}
        model, version = found.get("modelName"), found.get("modelVersion")
        return (str(model), str(version or "")) if model else None

    def has_connection(self, name: str) -> bool:
        """Whether the project has a connection of this name, with an address to call."""
        send = partial(self._clients.call, self._clients.sdk.connections.get, name)
        found = self._connection.find(f"read the connection `{name}`", send)
        return bool(found and found.get("target"))

    def deployments(self) -> list[str]:
        """Return the names of the project's model deployments."""
        pages = self._connection.pages("list the model deployments", "/deployments")
        return sorted(str(deployment.get("name")) for page in pages for deployment in page)
