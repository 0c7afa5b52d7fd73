"""The file that a simulation writes, and the account of it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import write_atomically

#: Each row ends with this, which is how a later simulation knows the file for its own.
_MARK = {"written_by": "evalreg simulate"}


@dataclass(frozen=True)
class Failure:
    """A probe that was not played to its end, since a call of the target failed."""

    id: str
    scenario: str
    error: str


@dataclass(frozen=True)
class Simulation:
    """The result of `simulate`: what was played. Whether the target held is for a suite to say."""

    path: Path
    seed: int
    probes: dict[str, int]
    failures: tuple[Failure, ...]

    @property
    def rows(self) -> int:
        return sum(self.probes.values())

    @property
    def ok(self) -> bool:
        return not self.failures

    def to_dict(self) -> Json:
        return asdict(self) | {"path": display(self.path), "rows": self.rows, "ok": self.ok}


def check_destination(path: Path, *, force: bool) -> None:
    """Refuse a path at which the dataset would be misread, or would replace someone else's file."""
    if path.is_dir() or path.suffix.lower() != ".jsonl":
        message = f"{display(path)} is not the name of a JSONL file"
        raise EvalregError(message, "give `--out` a file name that ends in `.jsonl`")
    if path.exists() and not force and not _is_ours(path):
        message = f"{display(path)} holds rows that `evalreg simulate` did not write"
        raise EvalregError(message, "choose another `--out`, or pass `--force` to replace it")


def _is_ours(path: Path) -> bool:
    ending = json.dumps(_MARK)[1:].encode()
    with path.open("rb") as file:
        return all(line.rstrip().endswith(ending) for line in file)


def write_dataset(path: Path, rows: Sequence[Json], seed: int) -> Simulation:
    write_atomically(path, "".join(json.dumps(row | _MARK) + "\n" for row in rows))
    scenarios = [row["scenario"] for row in rows]
    failures = (
        Failure(row["id"], row["scenario"], row["error"])
        for row in rows
        if row["error"] is not None
    )
    probes = {name: scenarios.count(name) for name in dict.fromkeys(scenarios)}
    return Simulation(path, seed, probes, tuple(failures))
