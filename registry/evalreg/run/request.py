"""How a run was asked for.

An option is a field of `RunRequest`, with its keyword in `RunOptions` and its flag in
`cli/suite_options.py`. Saving it, and restoring it for `--resume`, need no further code.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypedDict

from evalreg.foundation.errors import EvalregError

#: How often a project grades an errored result again.
DEFAULT_RETRIES = 2
#: The seconds to wait for a project's results.
DEFAULT_TIMEOUT = 3600
#: The seconds to wait for a rule to be provisioned.
PROVISIONING_TIMEOUT = 300
#: How far back `monitor` reads.
DEFAULT_SINCE = "24h"
MAX_TRIALS = 1000

Command = Literal["score", "run", "monitor"]
PathLike = str | os.PathLike[str]
#: A suite's path, or a dict with the keys of its file.
GivenSuite = PathLike | Mapping[str, Any]
_PATHS = ("suite", "dataset", "baseline", "answers")
_TARGETS = ("target", "callable", "agent", "model")


class DataFrame(Protocol):
    """A pandas DataFrame, described so that pandas need not be installed."""

    def itertuples(self) -> object: ...


#: A dataset: its path, a dict for each row, or a DataFrame.
Rows = PathLike | Iterable[Mapping[str, object]] | DataFrame


class RunOptions(TypedDict, total=False):
    """The keywords that `Workspace.score`, `run` and `dry_run` share."""

    only: str | Sequence[str]
    limit: int | None
    where: str | Sequence[str]
    dataset: Rows | None
    trials: int | None
    target: Callable[..., object] | None
    callable: str | None
    agent: str | None
    model: str | None
    resume: PathLike | None
    answers: PathLike | None
    label: str | None
    out: PathLike | None
    baseline: PathLike | None
    #: `--with` and `--column`.
    evaluators: PathLike | Sequence[PathLike]
    columns: Mapping[str, str] | None


@dataclass(frozen=True)
class RunRequest:
    """A command with its suite and options. The fields of type `Any` may hold Python objects."""

    command: Command = "score"
    #: A path, or a `SuiteSpec`.
    suite: Any = None
    only: tuple[str, ...] = ()
    limit: int | None = None
    #: `Rows` in place of the suite's dataset.
    dataset: Any = None
    trials: int | None = None
    #: In place of the suite's target: a function, or one of the three names.
    target: Any = None
    callable: str | None = None
    agent: str | None = None
    model: str | None = None
    #: For a suite with `[monitor]`: how far back to grade traces, such as `24h`.
    since: str | None = None
    #: The run to go on with.
    resume: str | None = None
    #: The run whose answers are graded, in place of asking the target.
    answers: str | None = None
    label: str | None = None
    out: str | None = None
    baseline: str | None = None
    retries: int = DEFAULT_RETRIES
    #: What `--with` names. Each is a further criterion.
    evaluators: tuple[str, ...] = ()
    #: Further entries of the suite's `[columns]`.
    columns: dict[str, str] | None = None
    #: Only the rows with these values, each given as `COLUMN=VALUE`.
    where: tuple[str, ...] = ()
    #: In a saved request: the fields whose values could not be saved.
    unsaved: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, command: Command, suite: object, **options: Any) -> Self:
        """Return the request for the keywords of the Python API."""
        given = {n: os.fspath(v) if isinstance(v, os.PathLike) else v for n, v in options.items()}
        only, named = given.pop("only", ()), given.pop("evaluators", ())
        given["evaluators"] = (named,) if isinstance(named, str) else tuple(map(os.fspath, named))
        given["columns"] = dict(given.get("columns") or {}) or None
        where = given.pop("where", ())
        given["where"] = (where,) if isinstance(where, str) else tuple(where)
        return cls(command, suite, (only,) if isinstance(only, str) else tuple(only), **given)

    @property
    def names_target(self) -> bool:
        return any(getattr(self, name) is not None for name in _TARGETS)

    def saved(self, root: Path) -> Self:
        """Return the request as JSON data, with paths that hold in any checkout."""
        has_rows = (
            self.dataset == "-" if isinstance(self.dataset, str) else self.dataset is not None
        )
        unsaved = ["dataset"] * has_rows + ["target"] * (self.target is not None)
        cleared: dict[str, Any] = dict.fromkeys(["out", "resume", *unsaved])
        bare = replace(self, unsaved=unsaved, **cleared)
        return bare._with_paths(lambda path: portable(path, root))

    def continuing(self, saved: Self, root: Path) -> Self:
        """Return the request with each option that it leaves out as the `saved` one had it."""
        saved = saved._with_paths(lambda p: str(root / p) if (root / p).exists() else p)
        names = {each.name for each in fields(self) if getattr(self, each.name) is not each.default}
        names |= set(_TARGETS if self.names_target else ())
        for name in set(saved.unsaved) - names:
            message = f"the run's `{name}` came from a pipe or from Python, and was not saved"
            hint = "give it again" + ", as in `--dataset -`" * (name == "dataset")
            raise EvalregError(message, hint)
        return replace(
            saved, command=self.command, **{n: getattr(self, n) for n in names - {"command"}}
        )

    def regrading(self, saved: Self, root: Path) -> Self:
        """Return the request with the suite and rows of the run whose answers it grades."""
        kept = ("suite", "evaluators", "columns", "dataset", "only", "limit", "where")
        unsaved = [name for name in saved.unsaved if name in kept]
        rows = type(self)(unsaved=unsaved, **{name: getattr(saved, name) for name in kept})
        return self.continuing(rows, root)

    def _with_paths(self, change: Callable[[str], str]) -> Self:
        given = {name: getattr(self, name) for name in _PATHS}
        paths: dict[str, Any] = {n: change(v) for n, v in given.items() if isinstance(v, str)}

        def with_file(reference: str) -> str:
            """Change the path in `app.py:respond`, `exact.py` or `checks/exact`, and no name."""
            file, _, member = reference.rpartition(":")
            if file.endswith(".py"):
                return f"{change(file)}:{member}"
            is_path = reference.endswith(".py") or os.path.dirname(reference)
            return change(reference) if is_path else reference

        paths["callable"] = self.callable and with_file(self.callable)
        paths["evaluators"] = tuple(map(with_file, self.evaluators))
        return replace(self, **paths)


def portable(given: PathLike, root: Path) -> str:
    """Return a path so that it holds from any folder, and a name such as `latest` as it is."""
    path = Path(os.path.abspath(given))
    if not path.exists():
        return str(given)
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
