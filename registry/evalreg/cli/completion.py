"""`evalreg completion`."""

import click

from evalreg.cli import output
from evalreg.cli.options import json_option


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
def command(shell: str, as_json: bool) -> int:
    """Print the script that completes commands in a shell.

    \b
    Examples:
      eval "$(evalreg completion bash)"
      evalreg completion fish > ~/.config/fish/completions/evalreg.fish
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    root = click.get_current_context().find_root().command
    script = completer(root, {}, "evalreg", "_EVALREG_COMPLETE").source()
    if as_json:
        output.emit_json({"shell": shell, "script": script})
    else:
        output.emit(script)
    return 0
