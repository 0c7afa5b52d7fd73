"""From configuration to the things that jobs need: lockfile, project, emulator and judge."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evalreg.config import ENDPOINT_VARIABLES, STATE_FOLDER, Config, Environment
from evalreg.endpoints import PROJECT_FORM
from evalreg.errors import EvalregError
from evalreg.listener import Listener
from evalreg.lock import Lock, Lockfile

if TYPE_CHECKING:
    from evalreg.emulator.server import Emulator
    from evalreg.foundry.project import Project
    from evalreg.scoring.judge import Judge


class Wiring:
    """Opens each connection on first use, so that offline jobs never load the SDK."""

    def __init__(self, config: Config, environment: Environment, listener: Listener) -> None:
        self.config = config
        self.environment = environment
        self.listener = listener
        self._open = ExitStack()
        self._judging = ExitStack()
        self._project: Project | None = None
        self._judge: Judge | None = None

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] = ".",
        *,
        env: str | None = None,
        listener: Listener | None = None,
    ) -> Self:
        """Open the repository at or above `path`, for the environment `env`."""
        config = Config.load(Path(path))
        return cls(config, config.environment(env), listener or Listener())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and stop the emulator if this workspace started it."""
        # The emulator may be in the middle of asking the judge, so that closes last.
        with self._judging:
            self._open.close()
        self._project = self._judge = None

    @property
    def root(self) -> Path:
        return self.config.root

    @property
    def _runs(self) -> Path:
        """Where run folders go by default. Naming it makes no folder."""
        return self.root / STATE_FOLDER / "runs"

    @property
    def lockfile(self) -> Lockfile:
        endpoint = self.environment.endpoint
        return Lockfile(
            self.environment.lockfile,
            endpoint.value if endpoint else None,
            self.config.state_folder,
        )

    @property
    def lock(self) -> Lock:
        """The environment's pins, as its lockfile holds them now."""
        return self.lockfile.read()

    def sibling(self, env: str) -> Self:
        """Return this repository's workspace for another environment. It closes with this one."""
        other = type(self)(self.config, self.config.environment(env), self.listener)
        self._open.callback(other.close)
        return other

    def require_endpoint(self) -> str:
        """Return the project's endpoint, or `local`. Raises `EvalregError` where there is none."""
        if self.environment.endpoint is None:
            hint = (
                f"set {ENDPOINT_VARIABLES[0]} to {PROJECT_FORM} in the shell or in .env, choose a"
                " configured environment with `--env NAME`, or try the emulator with `--env local`"
            )
            raise EvalregError("no Foundry project is configured", hint)
        return self.environment.endpoint.value

    def project(self) -> Project:
        if self._project is None:
            endpoint, given = self.require_endpoint(), self.config.variable("EVALREG_TOKEN")
            token = given.value if given else None
            if self.environment.is_local:
                emulator = self._open.enter_context(self.emulator())
                endpoint, token = emulator.endpoint, emulator.token
            from evalreg.foundry.project import Project

            self._project = self._open.enter_context(Project(endpoint, token))
        return self._project

    def emulator(self, **options: Any) -> Emulator:
        """Return the emulator of `--env local`, not yet started. `options` go to `Emulator`."""
        from evalreg.emulator.server import Emulator

        state = self.config.state_folder() / "emulator"
        return Emulator(
            state, agents=self.config.agents, root=self.root, judge=self.judge, **options
        )

    def judge(self) -> Judge:
        """Return the judge for grading on this machine. Raises `EvalregError` where none is set."""
        if self._judge is None:
            from evalreg.workspace.judging import open_judge

            self._judge = self._judging.enter_context(open_judge(self))
        return self._judge
