"""What `score`, `run` and `report` share: the choice of reports, and their delivery."""

from __future__ import annotations

import os
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from evalreg.cli import output, report_files
from evalreg.cli.options import file_option, json_option, show_rows_option, together

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    from evalreg.reports.terminal import Toned
    from evalreg.store.summary import Summary

#: Each has an option that writes it to a file.
DOCUMENTS = {"html": "one self-contained HTML page", "junit": "JUnit XML", "markdown": "Markdown"}

_COLOURS = {"pass": "green", "fail": "red", "error": "yellow", "skipped": None, None: None}


class Outputs(NamedTuple):
    """The format for stdout, and a file for each further one."""

    format: str
    files: dict[str, str]
    details: bool = False


def report_options(command: Callable[..., int], formats: Sequence[str] = ()) -> Callable[..., int]:
    """Add the options that choose reports. The command gets them as one `outputs` argument.

    `formats` are those that only this command has.
    """

    @wraps(command)
    def gathering(*, as_json: bool, shown_as: str | None, details: bool, **given: Any) -> int:
        if as_json and shown_as not in (None, "json"):
            raise click.UsageError(f"`--json` and `--format {shown_as}` both want stdout")
        files = {name: file for name in DOCUMENTS if (file := given.pop(name)) is not None}
        try:
            report_files.check(files, _paths_in(given))
        finally:
            if not given.get("dry_run"):
                report_files.withdraw(files.values())
        outputs = Outputs("json" if as_json else shown_as or "text", files, details)
        return command(**given, outputs=outputs)

    options = together(
        click.option("--details", is_flag=True, help="Also print every figure, gate and slice."),
        json_option,
        show_rows_option,
        click.option(
            "--format",
            "shown_as",
            type=click.Choice(["text", "json", *DOCUMENTS, *formats]),
            help="What to print. Default: text.",
        ),
        *(file_option(name, what) for name, what in DOCUMENTS.items()),
    )
    return options(gathering)


def _paths_in(arguments: dict[str, Any]) -> Iterator[str]:
    """Yield the files and folders that the command line names, apart from its reports."""
    for name in ("suite", "dataset", "baseline", "out"):
        if isinstance(arguments.get(name), str):
            yield arguments[name]
    if out := arguments.get("out"):
        from evalreg.store.run_folder import RunFolder

        yield from map(str, RunFolder(Path(out)).files)


def present(summary: Summary, outputs: Outputs, by: Sequence[str] = ()) -> int:
    """Write the files that were asked for, print the run, and return the exit status."""

    def as_text(width: int) -> Iterable[Toned]:
        from evalreg.reports import run_report, terminal

        return terminal.write(run_report.blocks(summary, width, by), width, details=outputs.details)

    def as_document(name: str) -> Iterable[str]:
        if name == "markdown":
            from evalreg.reports import markdown, run_report

            return markdown.write(run_report.blocks(summary, by=by), details=outputs.details)
        document: Iterable[str] = import_module(f"evalreg.reports.{name}").render(summary)
        return document

    _deliver(outputs, as_text, summary.to_dict, as_document)
    return 1 if summary.passed is False else 0


def present_side_by_side(summaries: Sequence[Summary], outputs: Outputs) -> int:
    """Do for several runs what `present` does for one. The status is 1 if any of them failed."""
    from evalreg.reports import side_by_side_formats as formats
    from evalreg.reports.side_by_side import SideBySide

    runs = SideBySide.of(summaries)
    documents = {
        "html": formats.as_html,
        "junit": formats.as_junit,
        "markdown": formats.as_markdown,
    }
    as_text = partial(formats.as_text, runs, details=outputs.details)
    _deliver(outputs, as_text, partial(formats.as_json, runs), lambda name: documents[name](runs))
    return 0 if runs.passed else 1


def terminal_width() -> int:
    import shutil

    return min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120)


def print_toned(lines: Iterable[Toned]) -> None:
    for line, outcome in lines:
        output.emit(line, _COLOURS[outcome])


def _deliver(
    outputs: Outputs,
    as_text: Callable[[int], Iterable[Toned]],
    as_json: Callable[[], object],
    as_document: Callable[[str], Iterable[str]],
) -> None:
    # The files come first, since whoever reads the output may stop at any line.
    for name, file in outputs.files.items():
        report_files.write(file, as_document(name))
    job_summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if job_summary and job_summary not in outputs.files.values():
        add_to_job_summary("".join(as_document("markdown")), job_summary)
    if outputs.format == "json":
        output.emit_json(as_json())
    elif outputs.format == "text":
        print_toned(as_text(terminal_width()))
    else:
        output.emit("".join(as_document(outputs.format)).rstrip())
    for file in outputs.files.values():
        output.say(f"wrote {file}")


def add_to_job_summary(markdown: str, path: str) -> None:
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"\n{markdown}")
    except OSError as error:
        # A container can inherit the variable without the file. Nobody asked for this report.
        output.say(f"warning: the job summary {path} cannot be written: {error.strerror}", "yellow")
