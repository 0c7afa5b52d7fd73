"""A repository in which `validate`, `test`, `score` and `publish --env local` pass at once."""

from pathlib import Path

from evalreg.foundation.config import STATE_FOLDER, Config
from evalreg.scaffold.schemas import copy_schemas, with_schema_lines
from evalreg.scaffold.writing import Scaffolded, starter, write
from evalreg.source.loading import folder_names

_IGNORED = (".env", f"{STATE_FOLDER}/")


def init(root: Path, ci: str | None = None) -> Scaffolded:
    """Add what `root` lacks. `ci` names the system to write pipelines for."""
    root.mkdir(parents=True, exist_ok=True)
    root = root.resolve()
    files = starter("repository")
    config = Config.load(root)
    if config.root == root and config.source != "evalreg.toml":
        # It would hide the `[tool.evalreg]` of `pyproject.toml`.
        del files["evalreg.toml"]
    done = write(root, with_schema_lines(files)) + _ignore_secrets(root / ".gitignore")
    copy_schemas(root)
    # In a repository that is in use, the example would be published with the next merge.
    if not folder_names(root) and not any(root.glob("evaluators*.lock.json")):
        done += write(root, with_schema_lines(starter("example")))
    if ci:
        from evalreg.scaffold.ci import pipelines

        made = pipelines(ci, root)
        done += write(root, made.files) + Scaffolded(next_steps=made.next_steps)
    return done


def _ignore_secrets(gitignore: Path) -> Scaffolded:
    present = gitignore.read_bytes() if gitignore.exists() else b""
    listed = {line.strip(b"/ ") for line in present.splitlines()}
    missing = [name for name in _IGNORED if name.strip("/").encode() not in listed]
    if not missing:
        return Scaffolded(kept=(gitignore,))
    gap = "\n" if present and not present.endswith(b"\n") else ""
    with gitignore.open("a", encoding="utf-8", newline="\n") as file:
        file.write(gap + "".join(f"{name}\n" for name in missing))
    return Scaffolded(written=(gitignore,))
