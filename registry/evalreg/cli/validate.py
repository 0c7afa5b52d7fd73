"""`evalreg validate`."""

import click

from evalreg.cli import output
from evalreg.cli.options import json_option, names_argument, open_workspace


@click.command("validate")
@names_argument
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--env", hidden=True, expose_value=False)  # Scripts pass it to every command.
@json_option
def command(names: tuple[str, ...], strict: bool, as_json: bool) -> int:
    """Check evaluator folders, without running their code.

    Each finding has a code, which `ignore` in evaluator.toml can silence. No project is needed.

    \b
    Examples:
      evalreg validate
      evalreg validate word_count --strict
    """
    from evalreg.foundation.config import LOCAL
    from evalreg.foundation.text import count

    # Folders are the same in every environment, so a project that is set up wrongly stops nothing.
    with open_workspace(LOCAL) as workspace:
        loaded = workspace.validate(names)
    errors = sum(each.is_error for each in loaded.diagnostics)
    warnings = len(loaded.diagnostics) - errors
    passed = loaded.passed and not (strict and warnings)
    output.show_diagnostics(loaded.diagnostics)
    if as_json:
        output.emit_json(loaded.to_dict() | {"passed": passed})
    else:
        found = f"{count(errors, 'error')}, {count(warnings, 'warning')}"
        checked = count(len(loaded.names), "evaluator")
        output.emit(f"{checked} checked: {found}", "green" if passed else "red")
    return 0 if passed else 1
