"""The `#:schema` line, by which an editor completes and checks a TOML file."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from evalreg.foundation.config import STATE_FOLDER
from evalreg.foundation.files import read_text, shipped, write_atomically
from evalreg.source.folder import SETTINGS_FILE

_FOLDER = f"{STATE_FOLDER}/schemas"
_SCHEMAS = {"evalreg.toml": "config", SETTINGS_FILE: "evaluator"}


def copy_schemas(root: Path) -> None:
    """Put this version's schemas in the repository, so that a relative path finds them."""
    write_atomically(root / _FOLDER / ".gitignore", "*\n")
    for name in (*_SCHEMAS.values(), "suite"):
        file = f"{name}.schema.json"
        write_atomically(root / _FOLDER / file, read_text(shipped("schemas") / file))


def with_schema_lines(files: Mapping[str, str], folder: str = "") -> dict[str, str]:
    """Return the files that go to `folder` of the repository, each TOML file with its line."""
    lined = dict(files)
    for file, text in files.items():
        if file.endswith(".toml"):
            home, name = posixpath.split(posixpath.join(folder, file))
            up = "../" * len(Path(home).parts)
            lined[file] = (
                f"#:schema {up}{_FOLDER}/{_SCHEMAS.get(name, 'suite')}.schema.json\n{text}"
            )
    return lined
