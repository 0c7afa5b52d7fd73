"""Writing starter files, and never over a file that is there."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Diagnostic, display
from evalreg.foundation.files import read_text


@dataclass(frozen=True)
class Scaffolded:
    """The files that were written, and those that were there already and stay as they were."""

    written: tuple[Path, ...] = ()
    kept: tuple[Path, ...] = ()
    #: What the user must still do or check.
    next_steps: tuple[str, ...] = ()
    #: What `validate` finds in a folder that was made from the user's own file.
    findings: tuple[Diagnostic, ...] = ()

    def __add__(self, other: "Scaffolded") -> "Scaffolded":
        return Scaffolded(**{key: own + getattr(other, key) for key, own in vars(self).items()})

    def to_dict(self) -> Json:
        return {"written": list(map(display, self.written)), "kept": list(map(display, self.kept))}


def starter(name: str) -> dict[str, str]:
    """Return the files of one folder of `starters/`. The suffix `.in` hides them from tools."""
    files = files_in(Path(__file__).with_name("starters") / name)
    return {file.removesuffix(".in"): text for file, text in files.items()}


def files_in(folder: Path) -> dict[str, str]:
    paths = (p for p in sorted(folder.rglob("*")) if p.is_file() and p.suffix != ".pyc")
    return {path.relative_to(folder).as_posix(): read_text(path) for path in paths}


def write(folder: Path, files: Mapping[str, str]) -> Scaffolded:
    written, kept = [], []
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8", newline="\n") as file:
                file.write(text)
        except FileExistsError:
            kept.append(path)
        else:
            written.append(path)
    return Scaffolded(tuple(written), tuple(kept))
