"""The `evalreg` command: finds the subcommand, and turns every failure into an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from typing import NoReturn

import click

from evalreg.cli import output
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.version import __version__

SECTIONS = {
    "If you write evaluators": ("init", "new", "validate", "test", "calibrate"),
    "If you release them": ("plan", "publish", "promote", "pull", "prune"),
    "If you use them": ("catalog", "show", "pin", "unpin", "list", "verify", "payload"),
    "If you gate an agent": ("suites", "score", "run", "accept", "report", "runs", "simulate"),
    "If you watch production": ("deploy", "monitor"),
    "For anyone": ("doctor", "serve", "requirements", "completion"),
}
#: What `--help` leads with, in the order in which a newcomer needs them.
DAILY = ("score", "new", "validate", "test", "plan", "publish", "pin", "run", "accept", "report")
INTERRUPTED = 130
#: How long the exit waits for threads that a target has left running.
_THREAD_SECONDS = 1.0
#: The flags that most users never need.
_TUNING = frozenset(
    """
    --concurrency --isolate --label --memory --retries --seed --show-rows --timeout --verbose
    --workers --max-results --max-turns --trials --no-wait --attach --cancel --if-tip
    """.split()  # noqa: SIM905
)


class _GroupedCommand(click.Command):
    """Lists its usual options first, and those for tuning under a heading of their own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Options": [], "Tuning options": []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                is_usual = _TUNING.isdisjoint(option.opts)
                groups["Options" if is_usual else "Tuning options"].append(record)
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


class _Commands(click.Group):
    """Imports a command's module only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        own = import_module(f"evalreg.cli.{cmd_name}").command
        return _GroupedCommand(own.name, own.context_settings, own.callback, own.params, own.help)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.list_commands(ctx) and not ctx.resilient_parsing:
            from evalreg.foundation.text import suggest

            ctx.fail(
                f"there is no command `{args[0]}`: {suggest(args[0], self.list_commands(ctx))}"
            )
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = ((name, self.get_command(ctx, name)) for name in DAILY)
        with formatter.section("Daily work"):
            formatter.write_dl([(n, c.get_short_help_str(64)) for n, c in commands if c])
        others = {title: [n for n in names if n not in DAILY] for title, names in SECTIONS.items()}
        with formatter.section("Other commands"):
            formatter.write_dl([(title, ", ".join(names)) for title, names in others.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", message="evalreg %(version)s")
def cli() -> None:
    """Validate, publish, pin and run Microsoft Foundry evaluators.

    Exit status: 0 fine, 1 findings, 2 could not do the job.

    \b
    Examples:
      evalreg score answers.csv --with exact.py
      evalreg init
      evalreg run suites/example.toml --env local --publish
    """


def start() -> NoReturn:
    """Run as the process's own program."""
    # Rows are many short-lived containers with no cycles, which the collector would keep scanning.
    gc.set_threshold(100_000)
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        # A second signal must not cut the cleaning up short.
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    # A pipeline that is cancelled sends this. It cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, interrupt)
    status = main()
    if status == INTERRUPTED:
        # Everything is cleaned up, but Python would still wait for each call that is in flight.
        os._exit(128 + received[0] if received else status)
    # Otherwise the interpreter scans every loaded module once more on its way out.
    gc.freeze()
    _limit_wait_for_threads(status)
    sys.exit(status)


def _limit_wait_for_threads(status: int) -> None:
    """Exit soon even if a target has left a thread running, for which Python would wait."""
    threading = sys.modules.get("threading")
    if threading is None or threading.active_count() == 1:
        return
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    deadline = threading.Timer(_THREAD_SECONDS, os._exit, [status])
    deadline.daemon = True
    deadline.start()
    # This runs once the threads have ended, so the target's own exit handlers have all their time.
    atexit.register(deadline.cancel)


def _guarding_earlier_run(arguments: list[str]) -> AbstractContextManager[object]:
    """Let no earlier run pass for that of a command which fails before its job has even begun."""
    writes_run = arguments[:1] in (["score"], ["run"], ["monitor"])
    if not writes_run or {"--dry-run", "--controls", "--help", "-h"}.intersection(arguments):
        return nullcontext()
    from pathlib import Path

    from evalreg.cli.report_files import named_in
    from evalreg.foundation.config import Config, find_root
    from evalreg.store.replacing import EarlierRun

    names = ("out", "baseline", "answers", "dataset", "resume", "attach")
    given = {name: value for name in names for value in named_in(arguments, [name])}
    return EarlierRun(Config(find_root(Path())), output.Terminal(), given.pop("out", None), given)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with _guarding_earlier_run(arguments):
            return int(cli.main(arguments, prog_name="evalreg", standalone_mode=False) or 0)
    except click.ClickException as error:
        from evalreg.cli import report_files, report_options

        error.show()
        if "--dry-run" not in arguments:
            report_files.withdraw(report_files.named_in(arguments, report_options.DOCUMENTS))
        return 2
    except click.Abort:
        output.say("interrupted")
        return INTERRUPTED
    except EvalregError as error:
        return output.fail(error, as_json="--json" in arguments)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        hint = "check the path, its permissions and the free disk space"
        failure = EvalregError(f"{place}{error.strerror or error}", hint)
        return output.fail(failure, as_json="--json" in arguments)
    except Exception as error:
        import sqlite3
        import traceback

        if getattr(error, "sqlite_errorcode", 0) % 256 in (
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
            sqlite3.SQLITE_CANTOPEN,
        ):
            hint = "check the free disk space, also in the temporary folder"
            failure = EvalregError(f"a working file cannot be written: {error}", hint)
            return output.fail(failure, as_json="--json" in arguments)
        # Python would exit with 1, which a pipeline takes for findings.
        output.say(traceback.format_exc().rstrip())
        output.say(f"error: this is a bug in evalreg {__version__}; please report the lines above")
        return 2
