"""From configuration to what jobs need: the lockfile, the project, the emulator and the judge."""

from __future__ import annotations

from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from evalreg.foundation.config import LOCAL, Config, Environment
from evalreg.foundation.listener import Listener
from evalreg.kinds.lock import Lock, Lockfile

if TYPE_CHECKING:
    from evalreg.emulator.server import Emulator
    from evalreg.foundry.project import Project
    from evalreg.grading.judge.client import Judge

T = TypeVar("T")


class Context:
    """A repository with one environment, and the connections that it has open.

    Each connection opens on first use, so that offline jobs never load the SDK.
    """

    def __init__(self, config: Config, environment: Environment, listener: Listener) -> None:
        self.config = config
        self.environment = environment
        self.listener = listener
        self._open = ExitStack()
        self._open_judge = ExitStack()
        self._project: Project | None = None
        self._judge: Judge | None = None
        self._served: Emulator | None = None

    def close(self) -> None:
        """Close the connections, and stop the emulator if this context started it."""
        # The emulator may be in the middle of asking the judge, so that closes last.
        with self._open_judge:
            self._open.close()
        self._project = self._judge = self._served = None

    def keep_open(self, resource: AbstractContextManager[T]) -> T:
        """Enter `resource`, and leave it when this context closes."""
        return self._open.enter_context(resource)

    @property
    def root(self) -> Path:
        return self.config.root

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

    @property
    def judge_name(self) -> str | None:
        """The deployment that judges in this environment, if one is set."""
        return self.environment.judge.value if self.environment.judge else None

    @property
    def is_emulated(self) -> bool:
        """Whether the project is an emulator: our own, or one that `evalreg serve` runs."""
        return not self.require_endpoint().startswith("https:")

    def sibling(self, env: str) -> Context:
        """Return this repository's context for another environment. It closes with this one."""
        other = Context(self.config, self.config.environment(env), self.listener)
        self._open.callback(other.close)
        return other

    def require_endpoint(self) -> str:
        """Return the project's endpoint, or `local`. Raises `EvalregError` if there is none."""
        return self.environment.require_endpoint()

    def project(self) -> Project:
        """Return the environment's project. For `local`, that starts the emulator."""
        if self._project is None:
            endpoint, token = self.require_endpoint(), self._token
            if self.environment.is_local:
                emulator = self._served or self.keep_open(self.emulator())
                endpoint, token = emulator.endpoint, emulator.token
            from evalreg.foundry.project import Project

            self._project = self.keep_open(Project(endpoint, token))
        return self._project

    def emulator(self, **options: Any) -> Emulator:
        """Return the emulator of `--env local`, not yet started. `options` go to `Emulator`."""
        from evalreg.emulator.server import Emulator

        state = self.config.state_folder() / "emulator"
        return Emulator(
            state,
            agents=self.config.agents,
            hosted=self.config.hosted,
            root=self.root,
            judge=self.judge,
            **options,
        )

    def serve(self, **options: Any) -> Emulator:
        """Start the emulator for other programs to use, with `EVALREG_TOKEN` if that is set.

        From then on it is the project of `local` too, so that its faults are met there.
        """
        if not self.environment.is_local:
            return self.sibling(LOCAL).serve(**options)
        self._served = self.keep_open(self.emulator(token=self._token, **options))
        self._project = None
        return self._served

    def judge(self) -> Judge:
        """Return the judge for grading locally. Raises `EvalregError` if none is set."""
        if self._judge is None:
            from evalreg.foundry.judge import open_judge

            opening = open_judge(self.config, self.environment, self.listener.note)
            self._judge = self._open_judge.enter_context(opening)
        return self._judge

    @property
    def _token(self) -> str | None:
        return self.config.token_for(self.environment.endpoint)
