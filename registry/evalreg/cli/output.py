"""Everything that the command prints: data to stdout, the rest to stderr, all of it inert."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, TextIO

import click

from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.listener import Listener
from evalreg.foundation.privacy import masked
from evalreg.foundation.text import inert

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from evalreg.cli.progress import ProgressBar
    from evalreg.foundation.diagnostics import Diagnostic

_ERASE_LINE = "\r\x1b[2K"
#: The real stdout and stderr, while `sys` holds others for a target to print to.
_streams: list[tuple[TextIO, TextIO]] = []


@contextmanager
def through(stdout: TextIO, stderr: TextIO) -> Iterator[None]:
    """Print to these streams meanwhile, whatever becomes of those in `sys`."""
    _streams.append((stdout, stderr))
    try:
        yield
    finally:
        _streams.remove((stdout, stderr))


def _stream(*, err: bool = True) -> TextIO:
    stdout, stderr = _streams[-1] if _streams else (sys.stdout, sys.stderr)
    return stderr if err else stdout


def _draws() -> bool:
    return _stream().isatty() and os.environ.get("TERM") != "dumb"


def _print(text: str, colour: str | None, *, err: bool) -> None:
    if _draws():
        _stream().write(_ERASE_LINE)
        _stream().flush()
    plain = not colour or os.environ.get("NO_COLOR")
    try:
        click.echo(inert(text) if plain else click.style(inert(text), fg=colour), _stream(err=err))
    except BrokenPipeError:
        # The reader has left, as `head` does. The job goes on, and its exit status stands.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _stream(err=err).fileno())


def emit(text: str, colour: str | None = None) -> None:
    """Print a command's result."""
    _print(text, colour, err=False)


def say(text: str, colour: str | None = None) -> None:
    """Print anything that is not the result."""
    _print(masked(text), colour, err=True)


def emit_json(data: Any) -> None:
    """Print data as JSON. A dataclass in it stands for its fields."""
    import json
    from dataclasses import asdict

    # The escape keeps the value while hiding `##[` and `##vso[` from CI runners.
    _print(json.dumps(data, indent=2, default=asdict).replace("##", "#\\u0023"), None, err=False)


def emit_table(rows: Sequence[Sequence[str]]) -> None:
    from evalreg.foundation.text import columns

    emit(columns(rows))


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Print findings, and in a CI job annotate the pull request with them."""
    from evalreg.reports.ci import annotation

    for diagnostic in diagnostics:
        say(str(diagnostic), "red" if diagnostic.is_error else "yellow")
        if command := annotation(diagnostic, os.environ):
            click.echo(command, _stream())


def set_step_outputs(**values: bool) -> None:
    """Tell the later steps of a CI job what this one found."""
    from evalreg.reports.ci import step_output

    for name, value in values.items():
        if command := step_output(name, value, os.environ):
            click.echo(command, _stream())


def fail(error: EvalregError, *, as_json: bool) -> int:
    """Report an expected failure and return its exit status."""
    diagnostics = error.diagnostics if isinstance(error, InputError) else ()
    if diagnostics:
        show_diagnostics(diagnostics)
    else:
        say(f"error: {error}", "red")
    if as_json:
        found = [diagnostic.to_dict() for diagnostic in diagnostics]
        failure = {"message": error.message, "hint": error.hint}
        # The failure may be that stdout cannot be written.
        with suppress(OSError):
            emit_json({"error": failure, "diagnostics": found})
    return error.exit_status


def show_log() -> None:
    """Print evalreg's own log. The SDKs' logs stay off, since they can hold tokens and rows."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    logger = logging.getLogger("evalreg")
    logger.setLevel(logging.DEBUG)
    logger.handlers = [Handler()]


class Terminal(Listener):
    """Prints notes, and on a terminal keeps a progress bar on the last line."""

    def __init__(self) -> None:
        self._bar: ProgressBar | None = None
        self._warned: set[Diagnostic] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            _stream().write(_ERASE_LINE)

    def note(self, message: str) -> None:
        say(message)

    def warn(self, warning: Diagnostic) -> None:
        # `run --publish` meets an evaluator twice.
        if warning not in self._warned:
            self._warned.add(warning)
            show_diagnostics([warning])

    def progress(self, task: str, done: int, total: int | None) -> None:
        if not _draws():
            return
        if self._bar is None:
            from evalreg.cli.progress import ProgressBar

            self._bar = ProgressBar(_draw, _columns)
        self._bar.advance(task, done, total)


def _columns() -> int:
    """Return the width of our own stderr. While a target runs, the process's stdout is a pipe."""
    try:
        return os.get_terminal_size(_stream().fileno()).columns or 80
    except OSError:
        return 80


def _draw(line: str) -> None:
    _stream().write(_ERASE_LINE + inert(line))
    _stream().flush()
