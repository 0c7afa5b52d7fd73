"""What a report says beside the figures: what was left out, what is noise, and the next step.

The sentences quote users' names, so each format must show them as text.
"""

from collections.abc import Iterator

from evalreg.foundation.diagnostics import display
from evalreg.foundation.privacy import in_ci
from evalreg.foundation.text import count, quoted, shell_word, shorten
from evalreg.reports import wording
from evalreg.store.figures import GateResult, Noise
from evalreg.store.summary import Summary

#: A CI job's run folder goes with its machine.
_ACCEPT_ELSEWHERE = "run the suite locally, then `evalreg accept latest`, and commit the baseline"


def notes(summary: Summary) -> list[str]:
    """Return every remark on a run, each with a word in front that says what kind it is."""
    return [
        *caveats(summary),
        *(f"noise: {each}" for each in noise(summary)),
        *(f"hint: {each}" for each in next_steps(summary)),
    ]


def caveats(summary: Summary) -> list[str]:
    """Return the remarks that even the shortest report carries."""
    return [
        *(f"partial: {each}" for each in partial(summary)),
        *(f"warning: {each}" for each in (*newest_version(summary), *summary.warnings)),
        *(f"calibration: {each}" for each in uncalibrated(summary)),
        *(f"missing: {each}" for each in missing(summary)),
    ]


def newest_version(summary: Summary) -> Iterator[str]:
    """Yield each gate that the whole passes, and that the agent's newest version alone fails."""
    for gate in summary.newest_failures:
        version = shorten((gate.slice or [""])[-1], 40)
        yield (
            f"the agent's newest version, `{version}`, fails `{wording.rule(gate)}` on"
            f" `{gate.name}` with {wording.measured(gate)}; older versions make the whole pass"
        )


def partial(summary: Summary) -> Iterator[str]:
    if not (left := summary.partial):
        return
    if left.where:
        yield f"`--where` kept only the rows with {quoted(left.where, 5)}"
    if left.limit:
        yield f"`--limit` kept only the first {count(left.limit, 'row')}"
    if left.older_answers:
        older = count(left.older_answers, "answer")
        yield f"the target's code was edited before `--resume`, and the old code gave {older}"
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
    """Yield each gate that errors or absent rows have failed, where the scores alone would not.

    A slice is left out if the same is said of the whole run.
    """
    decided = [gate for gate in summary.gates if gate.missing_decides]
    in_whole = {(gate.name, gate.rule) for gate in decided if not gate.slice}
    for gate in decided:
        if gate.slice and (gate.name, gate.rule) in in_whole:
            continue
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


def close_calls(summary: Summary) -> Iterator[str]:
    """Yield one sentence on the gates whose verdict another run could well turn."""
    if close := sorted(filter(_is_close, summary.gates), key=lambda gate: gate.passed):
        subject = wording.subject(close[0])
        rules = [f"`{gate.rule}`" for gate in close if wording.subject(gate) == subject]
        rest = f", and of {len(close) - len(rules):,} more," if close[len(rules) :] else ""
        yield f"the verdict of {' and '.join(rules)} on `{subject}`{rest} is within the noise"


def _is_close(gate: GateResult) -> bool:
    if gate.value is None or not gate.interval or not gate.is_within_noise:
        return False
    # A quarter of the interval is one standard error. A drop of nothing is near no limit.
    is_near = abs(gate.value - gate.limit) < (gate.interval[1] - gate.interval[0]) / 4
    return not gate.passed or (is_near and (gate.unit != "change" or gate.value > 0))


def next_step(summary: Summary) -> str | None:
    """Return the one thing to do about a run that failed."""
    failed = [gate for gate in summary.gates if not gate.passed]
    # A new baseline is no advice while other gates fail, unless the old one no longer fits.
    is_unfit = any(g.accept_mends and (g.absent or g.value is None) for g in failed)
    is_mended = is_unfit or any(g.hint for g in failed) or all(g.accept_mends for g in failed)
    if (
        is_mended
        and not _has_too_many_errors(summary)
        and (step := next(next_steps(summary), None))
    ):
        return step
    if not (failed and summary.rows):
        return None
    option = rows_option(summary)
    if option == "--where broke" and summary.comparison and summary.comparison.chosen_by == "name":
        option += f" --baseline {shell_word(summary.comparison.baseline)}"
    see = f"see the rows with `evalreg report {'RUN' if in_ci() else _run_name(summary)} {option}`"
    return f"download the run's folder, and {see}" if in_ci() else see


def rows_option(summary: Summary) -> str:
    """Return the option of `report` that shows whole the rows behind a run's failed gates."""
    names = {gate.name for gate in summary.gates if not gate.passed}
    measures = [each for name, each in summary.measures.items() if name in names]
    changes = summary.comparison.changes if summary.comparison else {}
    if any(each.newly_failing for name, each in changes.items() if name in names):
        return "--where broke"
    calls = summary.usage.get("target")
    if calls and calls.unanswered and not measures:
        return "--where errored"
    kinds = {
        "--where failed": any(each.failed for each in measures),
        "--where errored": any(each.errored for each in measures),
    }
    return " ".join(option for option, has_rows in kinds.items() if has_rows) or "--html run.html"


def _run_name(summary: Summary) -> str:
    return shell_word(display(summary.folder)) if summary.folder else "RUN"


def next_steps(summary: Summary) -> Iterator[str]:
    """Yield what to do about each failed gate that better answers would not mend."""
    yield from dict.fromkeys(gate.hint for gate in summary.gates if gate.hint and not gate.slice)
    barred = [gate for gate in summary.gates if gate.accept_mends and not gate.hint]
    if barred and not _has_too_many_errors(summary):
        is_comparable = any(each.value is not None or each.unit != "change" for each in barred)
        yield _move_the_bar(summary, measured=is_comparable)


def _has_too_many_errors(summary: Summary) -> bool:
    """Whether they must be mended before anything else, since `accept` refuses such a run."""
    return any(gate.rule == "max_errors" and not gate.passed for gate in summary.gates)


def _move_the_bar(summary: Summary, *, measured: bool) -> str:
    if summary.partial:
        return "a partial run cannot stand in for the whole: run all of the suite"
    run = _run_name(summary)
    accept = f"`evalreg accept {run}`"
    if summary.comparison is None:
        cure = _ACCEPT_ELSEWHERE if in_ci() else f"make this run one with {accept}"
        return f"a limit on regression needs a baseline: {cure}"
    cure = _ACCEPT_ELSEWHERE if in_ci() else f"run {accept}"
    if summary.comparison.chosen_by != "accepted":
        other = "" if in_ci() else f", or give `--baseline {run}`"
        cure += f" and leave out `--baseline`{other}"
    absent, paired = summary.comparison.only_in_baseline, summary.comparison.paired
    if measured and absent > paired and not summary.comparison.only_here:
        whole = "most of the baseline's rows are absent: run the whole dataset"
        if summary.dataset.get("name") == "<stdin>":
            return whole
        return f"{whole} or, if they were removed from it on purpose, {cure}"
    if measured and absent:
        return f"if rows were removed or edited on purpose, and any drop is meant, {cure}"
    if measured:
        return f"if the drop is meant, {cure}"
    return f"the baseline cannot be compared with this run; if this run is right, {cure}"
