"""What every command shares: its common options, and the workspace that they choose."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from evalreg.cli import output
from evalreg.foundation.privacy import SHOW_ROWS_VARIABLE

if TYPE_CHECKING:
    from collections.abc import Iterator

    from evalreg.workspace import Workspace
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*options: Decorator) -> Decorator:
    """Return one decorator for these options, which `--help` lists in this order."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _folder_names(_context: object, _parameter: object, given: tuple[str, ...]) -> tuple[str, ...]:
    """Return the name in each path, since the shell completes `evaluators/word_count/`."""
    return tuple(PurePath(each).name or each for each in given)


def _log_requests(_context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        output.show_log()


def _show_rows(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if not wanted:
        return
    # The library reads the variable, which is also how the Python API is told.
    before = os.environ.get(SHOW_ROWS_VARIABLE, "")
    os.environ[SHOW_ROWS_VARIABLE] = "1"
    context.find_root().call_on_close(lambda: os.environ.update({SHOW_ROWS_VARIABLE: before}))


names_argument = click.argument("names", nargs=-1, metavar="[NAME]...", callback=_folder_names)
show_rows_option = click.option(
    "--show-rows",
    is_flag=True,
    expose_value=False,
    callback=_show_rows,
    help="In CI, quote rows, answers and reasons in the log and the text reports.",
)
env_option = click.option(
    "--env",
    metavar="NAME",
    help="An environment from evalreg.toml, or `local` for the emulator. Default: EVALREG_ENV.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_log_requests,
    help="Log each request, without headers or bodies.",
)
#: For a command that talks to a project.
project_options = together(env_option, json_option, verbose_option)


def wait_option(for_what: str, default: int) -> Decorator:
    return click.option(
        "--timeout",
        type=click.FloatRange(0),
        default=default,
        metavar="SECONDS",
        help=f"How long to wait for {for_what}. Default: {default}.",
    )


def file_option(name: str, what: str) -> Decorator:
    """Return the option that also writes a report to a file."""
    file = click.Path(dir_okay=False, readable=False, writable=True)
    return click.option(f"--{name}", type=file, help=f"Also write {what} to FILE.")


@contextmanager
def open_workspace(env: str | None = None) -> Iterator[Workspace]:
    """Open the workspace around the current folder, with its progress shown on stderr."""
    from evalreg.workspace import Workspace

    with output.Terminal() as listener, Workspace.open(env=env, listener=listener) as workspace:
        yield workspace
