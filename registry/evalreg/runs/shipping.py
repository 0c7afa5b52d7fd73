"""Getting rows to the service: inline, uploaded, or split over several runs."""

from __future__ import annotations

import hashlib
import tempfile
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.definition import Json
from evalreg.runs.submission import Submitter
from evalreg.runs.ticket import Part
from evalreg.suites.binding import Binding
from evalreg.suites.payloads import file_source, inline_source, run_payload

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

#: The service's limit on one run.
MAX_RUN_ROWS = 100_000


@dataclass(frozen=True)
class Shipment:
    """A run, with the dataset's index of each row that it carries."""

    part: Part
    binding: Binding
    indices: Sequence[int]


def ship(
    project: Project,
    submitter: Submitter,
    binding: Binding,
    evaluation: Json,
    rows: Iterable[tuple[int, bytes]],
    *,
    label: str = "",
    file_id: str | None = None,
) -> list[Shipment]:
    """Send `(index, line)` rows. `file_id` is a registered dataset that holds just these."""

    def payload(file: Path, digest: str, name: str) -> Json:
        with file.open("rb") as lines:
            source = file_source(file_id) if file_id else inline_source(binding, lines)
        source = source or file_source(project.datasets.upload(f"evalreg-{digest[:32]}", "1", file))
        return run_payload(binding, source) | {"name": name}

    shipments: list[Shipment] = []
    remaining = iter(rows)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "rows.jsonl")
        while True:
            indices, digest = _write(islice(remaining, MAX_RUN_ROWS), file)
            if not indices:
                return shipments
            number = f"part {len(shipments) + 1}" if shipments else ""
            about = ", ".join(filter(None, [label, number]))
            name = f"{binding.suite.name} ({about})" if about else binding.suite.name
            part = submitter.run(
                f"{about} {digest}", binding, evaluation, partial(payload, file, digest, name)
            )
            shipments.append(Shipment(part, binding, indices))


def _write(rows: Iterable[tuple[int, bytes]], path: Path) -> tuple[Sequence[int], str]:
    indices = array("I")
    with path.open("w+b") as file:
        for index, line in rows:
            indices.append(index)
            file.write(line.strip() + b"\n")
        file.seek(0)
        return indices, hashlib.file_digest(file, "sha256").hexdigest()
