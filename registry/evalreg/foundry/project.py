"""One Foundry project, reached through the Azure SDK. The emulator is reached the same way."""

from functools import partial
from typing import Self

from openai import OpenAI

from evalreg.definition import Json
from evalreg.endpoints import safe_url
from evalreg.foundry.catalog import Catalog
from evalreg.foundry.clients import Clients
from evalreg.foundry.connection import Connection
from evalreg.foundry.datasets import Datasets
from evalreg.foundry.evals import Evals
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clients.close()

    @property
    def timing(self) -> Timing:
        """The real service's figures, until our emulator has answered with its own."""
        return self._connection.timing

    def openai(self, agent_name: str | None = None) -> OpenAI:
        """Return a client for the project's models, or for one agent. It never retries."""
        return self._clients.openai(agent_name)

    def deployment(self, name: str) -> Json | None:
        """Return a model deployment, or None where the project has none of that name."""
        send = partial(self._clients.call, self._clients.sdk.deployments.get, name)
        return self._connection.find(f"read the deployment `{name}`", send)
