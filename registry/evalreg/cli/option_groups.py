"""A command's help: its usual options first, and those for tuning under a heading of their own."""

import click

#: The flags that most users never need.
_TUNING = frozenset(
    """
    --concurrency --isolate --label --memory --retries --seed --show-rows --timeout --verbose
    --workers --max-results --max-turns --trials --no-wait --attach --cancel --if-tip
    """.split()  # noqa: SIM905
)


class _GroupedCommand(click.Command):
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


def with_grouped_options(command: click.Command) -> click.Command:
    return _GroupedCommand(
        command.name, command.context_settings, command.callback, command.params, command.help
    )
