"""Which of a repository's environments runs the gate, and which one is prod."""

from dataclasses import dataclass
from typing import Self

from evalreg.foundation.config import LOCAL, Config, Environment, lockfile_name
from evalreg.source.loading import folder_names


@dataclass(frozen=True)
class EnvironmentRoles:
    """The environments that the pipelines work in. The name of the unnamed one is empty."""

    #: Whether the repository has pins and no evaluators.
    is_consumer: bool
    #: Where the gate runs, and where the rules are deployed.
    gated: str
    live: str
    #: Those that are verified each night.
    environments: list[str]

    @classmethod
    def of(cls, config: Config) -> Self:
        tables = dict(config.tables.get("environments", {}))
        tables.pop(LOCAL, None)
        pinned = [name for name in ("", *tables) if (config.root / lockfile_name(name)).exists()]
        is_consumer = bool(pinned) and not folder_names(config.root)
        names = pinned if is_consumer else list(tables)
        guarded = [name for name in names if tables.get(name, {}).get("promote_only")]
        guarded += [name for name in names if name in ("prod", "production")]
        others = sorted((name for name in names if name not in guarded), key="staging".__ne__)
        if is_consumer:
            return cls(True, (others or guarded)[0], (guarded or others)[0], names)
        gated, live = (others or ["staging"])[0], (guarded or ["prod"])[0]
        return cls(False, gated, live, [gated, live])


def is_prod(config: Config, environment: Environment) -> bool:
    """Whether the rules belong in this environment. With no named one, the unnamed is prod."""
    if environment.name is None and not config.tables.get("environments", {}).keys() - {LOCAL}:
        return True
    return EnvironmentRoles.of(config).live == (environment.name or "")
