"""`evalreg catalog`."""

import click

from evalreg.cli import options, output


@click.command("catalog")
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--builtin", is_flag=True, help="List the built-ins too.")
@options.project_options
def command(words: tuple[str, ...], builtin: bool, env: str | None, as_json: bool) -> int:
    """List and search the project's evaluators.

    With TEXT, it lists those whose name, kind, owner or description has every word.

    \b
    Examples:
      evalreg catalog --env prod
      evalreg catalog grounded --builtin --env prod
    """
    from evalreg.reports.catalog_text import catalog_text

    with options.open_workspace(env) as workspace:
        entries = workspace.catalog(" ".join(words), builtin=builtin)
    if as_json:
        output.emit_json({"evaluators": entries})
    elif entries:
        output.emit(catalog_text(entries))
    else:
        nothing = "No evaluator matches." if words else "The project has no custom evaluators."
        output.emit(nothing if builtin else f"{nothing} `--builtin` adds the built-ins.")
    return 0
