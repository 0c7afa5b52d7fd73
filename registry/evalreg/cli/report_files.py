"""The files that reports are written to: never an input, never half written, never stale."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import click

from evalreg.foundation.errors import EvalregError

_SUFFIXES = (".html", ".htm", ".xml", ".md", ".markdown")
#: How each of our reports starts.
_OUR_REPORT = re.compile(
    r'<\?xml[^>]*>\s*<testsuites name="evalreg"'
    r"|\s*<!doctype html>.*<title>(passed|failed|pending)\b"
    r"|## \S+ (passed|failed|pending)\b",
    re.DOTALL | re.IGNORECASE,
)


def check(files: Mapping[str, str], inputs: Iterable[str]) -> None:
    """Refuse a slip before the run, which may cost money. `files` has a path for each option."""
    taken = set(map(os.path.realpath, inputs))
    for name, file in files.items():
        if not file or file.startswith("-"):
            raise click.UsageError(f"`--{name}` needs a file; to print, use `--format {name}`")
        if os.path.realpath(file) in taken:
            raise _would_overwrite(file)
        try:
            _refuse_other_content(file)
            _try_writing(file)
        except OSError as error:
            message = f"{file} cannot be written: {error.strerror}"
            raise EvalregError(message, "choose another file for the report") from None
    if len(set(map(os.path.realpath, files.values()))) < len(files):
        raise click.UsageError("two reports would be written to one file")


def withdraw(files: Iterable[str]) -> None:
    """Remove the earlier reports among these, so that none outlives a command that fails."""
    for file in files:
        with suppress(OSError):
            if not _is_shared(file) and _is_our_report(file):
                Path(file).resolve().unlink()


def named_in(arguments: Sequence[str], options: Iterable[str]) -> list[str]:
    """Return the values of these options, in a command line that could not be parsed."""
    words = [part for argument in arguments for part in argument.split("=", 1)]
    flags = {f"--{name}" for name in options}
    return [value for flag, value in pairwise(words) if flag in flags]


def write(file: str, document: Iterable[str]) -> None:
    from evalreg.foundation.files import write_atomically

    if _is_shared(file):
        with open(file, "w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(document)
        return
    # The run may have saved one of its own files under this name meanwhile.
    _refuse_other_content(file)
    write_atomically(Path(file), document)


def _is_shared(file: str) -> bool:
    """Whether this is a device, a pipe or the job summary, which cannot be replaced or removed."""
    is_special = file.startswith("/dev/") and not file.startswith("/dev/shm/")
    is_special = is_special or (os.path.exists(file) and not os.path.isfile(file))
    return is_special or file == os.environ.get("GITHUB_STEP_SUMMARY")


def _is_our_report(file: str) -> bool:
    with open(file, encoding="utf-8", errors="replace") as stream:
        return bool(_OUR_REPORT.match(stream.read(2000)))


def _refuse_other_content(file: str) -> None:
    """Refuse a file that holds no report.

    A list of inputs would miss those that a target or a grader reads.
    """
    path = Path(file).resolve()
    if _is_shared(file) or not path.exists() or not path.stat().st_size:
        return
    is_document = path.suffix.lower() in _SUFFIXES and path.name != "prompt.md"
    if not is_document and not _is_our_report(file):
        raise _would_overwrite(file)


def _would_overwrite(file: str) -> EvalregError:
    message = f"a report would overwrite {file}, which is not a report"
    return EvalregError(message, "choose another file for the report")


def _try_writing(file: str) -> None:
    """Write a file of this name where it does no harm. Permissions tell only some of the faults."""
    from evalreg.foundation.files import write_atomically
    from evalreg.foundation.scratch import scratch_folder

    if _is_shared(file):
        # A pipe must not be opened twice, and the job summary is made on first use.
        os.stat(file if file.startswith("/dev/") else Path(file).parent)
        return
    path = Path(file).resolve()
    folder = next(each for each in path.parents if each.exists())
    with scratch_folder(folder) as scratch:
        write_atomically(scratch / path.relative_to(folder), "\n")
