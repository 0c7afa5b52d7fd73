"""A local Foundry project, served from a thread of this process."""

from __future__ import annotations

import secrets
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evalreg.emulator.agents import AgentRoutes
from evalreg.emulator.catalog import CatalogRoutes
from evalreg.emulator.connections import Connections
from evalreg.emulator.datasets import DatasetRoutes
from evalreg.emulator.evals import EvalRoutes
from evalreg.emulator.faults import Faults
from evalreg.emulator.handler import LoopbackServer
from evalreg.emulator.models import Models
from evalreg.emulator.output_items import OutputItems
from evalreg.emulator.protocol import PROJECT_PATH
from evalreg.emulator.red_team import Taxonomies
from evalreg.emulator.responses import Responses
from evalreg.emulator.router import Router
from evalreg.emulator.rules import RuleRoutes
from evalreg.emulator.runner import Runner
from evalreg.emulator.runs import Runs
from evalreg.emulator.service import Service
from evalreg.emulator.storage import Storage
from evalreg.emulator.store import Store
from evalreg.emulator.triggers import Triggers
from evalreg.foundation.errors import EvalregError

if TYPE_CHECKING:
    from evalreg.grading.judge.client import Judge


class Emulator:
    """A local Foundry project, which serves while it is entered.

    It runs uploaded code, so it listens only on loopback and wants its token.

    `state` is a folder. `agents` gives the `file.py:function`, relative to `root`, that stands in
    for each agent or model. `hosted` gives the protocols of those that play hosted agents. Both,
    and the fields of `faults`, can be changed at any time.
    """

    endpoint: str

    def __init__(
        self,
        state: Path,
        *,
        root: Path,
        agents: Mapping[str, str] | None = None,
        hosted: Mapping[str, list[str]] | None = None,
        judge: Callable[[], Judge] | None = None,
        port: int = 0,
        token: str | None = None,
        faults: Faults | None = None,
    ) -> None:
        self.token = token or secrets.token_hex(24)
        self.agents = dict(agents or {})
        self.hosted = dict(hosted or {})
        self.faults = faults or Faults()
        #: The method and path of the latest requests.
        self.requests: deque[tuple[str, str]] = deque(maxlen=10_000)
        #: The name and number of each version that a create has overwritten.
        self.overwritten: list[tuple[str, str]] = []
        self._state, self._root, self._judge, self._port = state, root, judge, port
        self._open = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as opening:
            store = Store(self._state)
            opening.callback(store.close)
            self._service = Service(
                store,
                self.faults,
                self.token,
                self.agents,
                self.hosted,
                self._root,
                self._judge,
                self.overwritten,
            )
            server = self._bind(_router(self._service, opening, self.requests))
            server.start()
            opening.callback(server.stop)
            self.endpoint = server.origin + PROJECT_PATH
            self._open = opening.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def advance(self, seconds: float) -> None:
        """Move the clock forward, so that schedules fire. The state keeps the new time."""
        self._service.advance(seconds)

    def _bind(self, router: Router) -> LoopbackServer:
        try:
            return LoopbackServer(self._port, router.respond)
        except OSError as error:
            message = f"the emulator cannot listen on port {self._port}: {error.strerror}"
            raise EvalregError(message, "choose another `--port`, or 0 for a free one") from None


def _router(service: Service, closing: ExitStack, log: deque[tuple[str, str]]) -> Router:
    catalog = CatalogRoutes(service)
    evals = EvalRoutes(service, catalog)
    runner = Runner(service, evals)
    closing.callback(runner.close)
    runs = Runs(service, evals, runner)
    triggers = Triggers(service, evals, runs)
    parts = (
        catalog,
        evals,
        runs,
        OutputItems(service, runs),
        DatasetRoutes(service),
        Storage(service),
        Taxonomies(service),
        Models(service),
        AgentRoutes(service),
        Connections(service),
        Responses(service, triggers),
        RuleRoutes(service, evals),
    )
    routes = [route for part in parts for route in part.routes()]
    return Router(service, routes, log, triggers.catch_up)
