"""What a report says beside the figures: what was left out, what is noise, and the next step.

The sentences quote users' names, so each format must show them as text.
"""

from collections.abc import Iterator

from evalreg.diagnostics import display
from evalreg.privacy import in_ci
from evalreg.reports import wording
from evalreg.results.figures import Noise
from evalreg.store.summary import Summary
from evalreg.text import count, quoted, shell_word

#: A CI job's run folder goes with its machine.
_ACCEPT_ELSEWHERE = "run the suite locally, then `evalreg accept latest`, and commit the baseline"


def notes(summary: Summary) -> list[str]:
    """Return every remark on a run, each with a word in front that says what kind it is."""
    return [
        *(f"partial: {each}" for each in partial(summary)),
        *(f"warning: {each}" for each in summary.warnings),
        *(f"calibration: {each}" for each in uncalibrated(summary)),
        *(f"missing: {each}" for each in missing(summary)),
        *(f"noise: {each}" for each in noise(summary)),
        *(f"hint: {each}" for each in next_steps(summary)),
    ]


def partial(summary: Summary) -> Iterator[str]:
    if not (left := summary.partial):
        return
    if left.limit:
        yield f"`--limit` kept only the first {count(left.limit, 'row')}"
    if left.trials:
        yield f"each row had {count(summary.trials, 'trial')} of the suite's {left.trials}"
    measures = {"criteria": left.criteria, "composites": left.composites}
    named = [f"the {kind} {quoted(names, 100)}" for kind, names in measures.items() if names]
    if named:
        yield f"`--only` left out {' and '.join(named)}, and their gates were not applied"


def uncalibrated(summary: Summary) -> Iterator[str]:
    """Yield each criterion whose grader is not the one that was calibrated."""
    for name, measure in summary.criteria.items():
        if measure.calibration and (differences := measure.calibration.differences):
            calibrated = f"`{name}` was calibrated with {', and with '.join(differences)}"
            yield f"{calibrated}, so that calibration is stale, and says nothing of this run"


def missing(summary: Summary) -> Iterator[str]:
    """Yield each gate that errors or absent rows have failed, where the scores alone would not."""
    for gate in (each for each in summary.gates if each.missing_decides):
        gone = f"{count(gate.absent, 'absent row')} of the baseline"
        what = (
            gone if gate.absent else "errors or skipped rows" if gate.unit == "change" else "errors"
        )
        yield (
            f"{what} decided `{gate.rule}` on `{wording.subject(gate)}`, each as the worst score;"
            f" the scores that arrived give {wording.fixed(gate.observed)}"
        )


def noise(summary: Summary) -> Iterator[str]:
    """Yield each verdict that is within the noise. Those of slices share a line for each rule."""
    in_slices: dict[tuple[str, str], list[Noise]] = {}
    for each in summary.noise:
        if each.slice:
            in_slices.setdefault((each.name, each.rule), []).append(each)
        else:
            yield f"the verdict of `{each.rule}` on `{each.name}` is within the noise"
    for (name, rule), found in in_slices.items():
        which = quoted((wording.slice_name(each.slice or []) for each in found), 4)
        yield f"the verdict of `{rule}` on `{name}` is within the noise in {which}"


def next_steps(summary: Summary) -> Iterator[str]:
    """Yield what to do about each failed gate that better answers would not mend."""
    yield from dict.fromkeys(gate.hint for gate in summary.gates if gate.hint and not gate.slice)
    if barred := [gate for gate in summary.gates if gate.accept_mends and not gate.hint]:
        is_comparable = any(each.value is not None or each.unit != "change" for each in barred)
        yield _move_the_bar(summary, measured=is_comparable)


def _move_the_bar(summary: Summary, *, measured: bool) -> str:
    if summary.partial:
        return "a partial run cannot stand in for the whole: run all of the suite"
    run = shell_word(display(summary.folder)) if summary.folder else "RUN"
    accept = f"`evalreg accept {run}`"
    if summary.comparison is None:
        cure = _ACCEPT_ELSEWHERE if in_ci() else f"make this run one with {accept}"
        return f"a limit on regression needs a baseline: {cure}"
    cure = _ACCEPT_ELSEWHERE if in_ci() else f"run {accept}"
    if summary.comparison.chosen_by != "accepted":
        other = "" if in_ci() else f", or give `--baseline {run}`"
        cure += f" and leave out `--baseline`{other}"
    if measured and summary.comparison.only_in_baseline:
        return f"if rows were removed or edited on purpose, and any drop is meant, {cure}"
    if measured:
        return f"if the drop is meant, {cure}"
    return f"the baseline cannot be compared with this run; if this run is right, {cure}"
