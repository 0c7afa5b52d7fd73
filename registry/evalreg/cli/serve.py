"""`evalreg serve`."""

from collections.abc import Callable
from typing import Any

import click

from evalreg.cli import options, output, target_output

_DAY = 24 * 60 * 60


def _fault(flag: str, metavar: str, most: float, text: str) -> Callable[[Any], Any]:
    """Return an option for the field of `Faults` that has the flag's name."""

    def within_range(_context: click.Context, _option: click.Parameter, value: float) -> float:
        # `click.FloatRange` lets NaN through.
        if not 0 <= value <= most:
            raise click.BadParameter(f"use a number from 0 to {most:g}")
        return value

    return click.option(flag, metavar=metavar, default=0.0, callback=within_range, help=text)


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@_fault("--latency", "SECONDS", _DAY, "Delay every request.")
@_fault("--listing-lag", "SECONDS", _DAY, "Keep a new version out of listings.")
@_fault("--read-lag", "SECONDS", _DAY, "Keep a new version from direct reads.")
@_fault("--overwrite-window", "SECONDS", _DAY, "Let a create overwrite a version this young.")
@_fault("--failure-rate", "SHARE", 1, "Answer 503, half the time after doing the work.")
@_fault("--throttle-rate", "SHARE", 1, "Answer 429.")
@_fault("--grading-error-rate", "SHARE", 1, "Lose code results to `ProviderGradingError`.")
@options.json_option
def command(port: int, as_json: bool, **switches: Any) -> int:
    """Run the emulator, for any script that uses the SDK.

    It shares its state with `--env local`, listens on loopback, and wants the bearer token that it
    prints: EVALREG_TOKEN, or a random one. Stop it with Ctrl-C.

    \b
    Examples:
      evalreg serve --port 8765
      evalreg serve --latency 0.1 --listing-lag 1.4 --overwrite-window 8
    """
    import json

    from evalreg.emulator.faults import Faults
    from evalreg.foundation.config import ENDPOINT_VARIABLES, LOCAL

    with target_output.filtered(), options.open_workspace(LOCAL) as workspace:
        emulator = workspace.serve(port=port, faults=Faults(**switches))
        endpoint, token = emulator.endpoint, emulator.token
        # The JSON is one line, which a script can read while the command goes on.
        _announce_and_wait(
            json.dumps({"endpoint": endpoint, "token": token})
            if as_json
            else f"{ENDPOINT_VARIABLES[0]}={endpoint}\nEVALREG_TOKEN={token}"
        )
    return 0


def _announce_and_wait(text: str) -> None:
    """Return on Ctrl-C or SIGTERM, so that grading workers are stopped either way."""
    import signal
    import time
    from contextlib import suppress

    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        output.emit(text)
        output.say("The emulator is running; stop it with Ctrl-C")
        while True:
            time.sleep(_DAY)
    signal.signal(signal.SIGTERM, previous)
