"""Runs side by side, in each format of a report."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.reports import junit, markdown, terminal
from evalreg.reports.blocks import Block, Folded, Heading, Notes, Table, Text
from evalreg.reports.side_by_side import SideBySide, folder_of
from evalreg.verdict.comparison import Compared
from evalreg.verdict.ranking import Ranking

_SLICES = "`--details` adds the slices"


def as_text(runs: SideBySide, width: int, *, details: bool) -> Iterator[terminal.Toned]:
    def fitted(*, of_slices: bool) -> Table:
        whole = runs.figure_table(of_slices=of_slices)
        fits = all(len(line) <= width for line, _ in terminal.write([whole]))
        return whole if fits else runs.figure_table(of_slices=of_slices, intervals=False)

    slices = fitted(of_slices=True)
    figures = replace(fitted(of_slices=False), note=_SLICES * bool(slices.lines and not details))
    # In a terminal, the eye falls on the last lines.
    blocks: list[Block] = [runs.run_table(), figures, Folded([slices]), runs.failed_gates()]
    verdict = Text(f"{runs.headline()}. {runs.grounds}")
    return terminal.write([*blocks, *_choice(runs), verdict], width, details=details)


def as_json(runs: SideBySide) -> Json:
    paths, (first, *later) = _paths(runs), runs.lineup.runs

    def ranked(ranking: Ranking) -> Json:
        return {
            "figure": ranking.figure.named(ranking.trials),
            "rows": ranking.rows,
            "run": paths[ranking.best],
            "runner_up": paths[ranking.runner_up],
            "change": ranking.lead.change,
            "interval": ranking.lead.interval,
            "beyond_noise": ranking.lead.is_beyond_noise,
            "fixed": ranking.lead.fixed.weight,
            "broke": ranking.lead.broke.weight,
        }

    return {
        "passed": runs.passed,
        "best": {name: ranked(each) for name, each in runs.rankings.items()},
        "runs": [{"run": path} | run.to_dict() for path, run in zip(paths, runs.runs, strict=True)],
        "against_first": [
            {"run": path} | asdict(Compared(run, first, saved.load()[0]).comparison())
            for path, run, saved in zip(paths[1:], runs.runs[1:], later, strict=True)
        ],
    }


def as_markdown(runs: SideBySide) -> Iterator[str]:
    blocks: list[Block] = [Heading(runs.headline), Text(f"{runs.grounds}."), *_choice(runs)]
    blocks += [runs.figure_table(), runs.run_table(), runs.failed_gates()]
    return markdown.write([*blocks, Folded([runs.figure_table(of_slices=True)])])


def as_junit(runs: SideBySide) -> Iterator[str]:
    """Yield a test suite for each run, named after its folder too."""
    named = zip(runs.runs, _paths(runs), strict=True)
    return junit.render(*(replace(run, suite=f"{run.suite} ({path})") for run, path in named))


def as_html(runs: SideBySide) -> Iterator[str]:
    from evalreg.reports.page import lineup

    return lineup.render(runs)


def _choice(runs: SideBySide) -> list[Block]:
    return [runs.best_table(), Notes([f"note: {each}" for each in runs.notes()], "error")]


def _paths(runs: SideBySide) -> list[str]:
    return [display(folder_of(run).path) for run in runs.runs]
