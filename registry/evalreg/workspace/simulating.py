"""Playing adversarial probes against a target."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.errors import EvalregError
from evalreg.text import suggest
from evalreg.workspace.wiring import Wiring

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from evalreg.definition import Json
    from evalreg.simulation.dataset import Simulation
    from evalreg.suites.target import Target


class Simulating(Wiring):
    def simulate(
        self,
        suite: str | os.PathLike[str] | None = None,
        *,
        callable: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        scenarios: Sequence[str] = (),
        encodings: Sequence[str] = (),
        max_results: int = 60,
        max_turns: int = 4,
        seed: int = 0,
        concurrency: int | None = None,
        out: str | os.PathLike[str] | None = None,
        force: bool = False,
    ) -> Simulation:
        """Play harmless adversarial probes against a target, and write them as a dataset.

        The target is one of `suite`'s `[target]`, `callable`, `agent` (`NAME[@VERSION]`) and
        `model`. A failed call is in the result's `failures`, and its row can only be an error.
        """
        from evalreg.simulation.dataset import check_destination, write_dataset
        from evalreg.simulation.play import Player
        from evalreg.simulation.probes import build_probes

        target, base, defaults = _chosen_target(suite, callable, agent, model)
        target = replace(target, concurrency=concurrency or target.concurrency)
        probes = build_probes(scenarios, encodings, max_results, max_turns, seed)
        path = Path(out) if out else self.config.state_folder() / "simulation.jsonl"
        check_destination(path, force=force)
        rows = []
        for row in Player(target, defaults, self._replier(target, base)).rows(probes):
            rows.append(row)
            self.listener.progress("probing", len(rows), len(probes))
        return write_dataset(path, rows, seed)

    def _replier(self, target: Target, base: Path) -> Callable[[list[Json]], Json]:
        from evalreg.scoring.application import load_application
        from evalreg.simulation.hosted import Hosted
        from evalreg.workspace.judging import Connection, project_server

        if target.callable:
            return load_application(target.callable, base, target.timeout).reply
        if self.environment.is_local:
            name, agents = str(target.agent or target.model), self.config.agents
            if name not in agents:
                hint = suggest(name, agents) if agents else f'add `{name} = "file.py:function"`'
                raise EvalregError(f"[emulator.agents] has no stand-in for `{name}`", hint)
            return load_application(agents[name], self.root).reply
        connection = self._open.enter_context(closing(Connection(project_server(self))))
        return self._open.enter_context(closing(Hosted(target, connection.post))).reply


def _chosen_target(
    suite: str | os.PathLike[str] | None, function: str | None, agent: str | None, model: str | None
) -> tuple[Target, Path, Json]:
    """Return the target, the folder that its file is relative to, and its templates' defaults."""
    from evalreg.suites.suite import Suite
    from evalreg.suites.target import Target

    hint = "give one of `--callable`, `--agent`, `--model`, or a suite that has a `[target]`"
    loaded = Suite.load(suite) if suite else None
    if sum(map(bool, (loaded and loaded.target, function, agent, model))) != 1:
        raise EvalregError("a simulation needs exactly one target", hint)
    if loaded and loaded.target:
        return loaded.target, loaded.folder, loaded.defaults
    name, _, version = (agent or "").partition("@")
    if agent and not name:
        raise EvalregError(f"`{agent}` names no agent", "write it as `NAME` or `NAME@VERSION`")
    return Target(name or None, version or None, model, function), Path.cwd(), {}
