"""The bar for release that `[calibration]` sets."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evalreg.evidence.agreement import MIN_LABELS
from evalreg.evidence.record import RECORD_FILE, TABLE, CalibrationRecord
from evalreg.evidence.stamp import Evidence
from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import read_toml
from evalreg.foundation.schema_validation import conform
from evalreg.kinds.judge_identity import JudgeIdentity
from evalreg.kinds.scale import PLACES
from evalreg.source.folder import SETTINGS_FILE
from evalreg.source.loading import Source

#: The least that each figure may be, by its key, such as `min_kappa`.
Bar = Mapping[str, float]
#: Says how today's judge differs from an earlier one, given what that one judged.
JudgeChange = Callable[[JudgeIdentity, str], str | None]


@dataclass(frozen=True)
class BarCheck:
    """A folder checked against its bar: its record if that is current, and any finding."""

    record: CalibrationRecord | None = None
    findings: tuple[Diagnostic, ...] = ()
    bar: Bar = field(default_factory=dict)


def bar_of(source: Source) -> Bar:
    return _bar_in(source.settings)


def _bar_in(settings: Json) -> Bar:
    return {key: least for key, least in settings.get(TABLE, {}).items() if key != "columns"}


def shortfalls(bar: Bar, evidence: Evidence) -> Iterator[str]:
    """Yield each way in which the evidence is below the bar."""
    if not bar:
        return
    counts = evidence.confusion
    if counts.needed:
        more = " and ".join(f"{number} more `{name}`" for name, number in counts.needed.items())
        yield f"a bar needs {MIN_LABELS} labels of each class: add {more}"
        return
    for key, least in bar.items():
        figure = key.removeprefix("min_")
        if (value := getattr(evidence, figure)) is None:
            yield f"`{key}` has no figure: it needs numbers as labels, and scores that vary"
        elif round(value, PLACES) < least:
            shown = f"{value:.3f}" if round(value, 3) < least else f"{value:.9g}"
            yield f"{figure} is {shown}, below `{key} = {least:g}`"
    # Otherwise, passing every row would meet `min_tpr`, and `min_accuracy` on lopsided labels.
    if counts.has_one_verdict:
        yield "it does not tell rows apart: it never passes one, or never fails one"


def check_bar(source: Source, judge_change: JudgeChange | None = None) -> BarCheck:
    """Check the folder's record. With no bar, one that cannot be used is only a warning."""
    bar, path = bar_of(source), source.folder / RECORD_FILE
    again = f"run `evalreg calibrate {source.name}`, and commit `{RECORD_FILE}`"
    if not path.exists():
        message = f"`{source.name}` has a bar for release, and no `{RECORD_FILE}`"
        return BarCheck(
            None, (Diagnostic("E710", message, again, source.folder),) if bar else (), bar
        )
    try:
        record = CalibrationRecord.load(path)
        why = record.staleness(source)
    except InputError as error:
        return _unusable(error.diagnostics[0], bar)
    why = why or _other_judge(source.name, record.evidence, judge_change)
    if why:
        message = f"the calibration of `{source.name}` is stale: {why}"
        return _unusable(Diagnostic("E711", message, again, path), bar)
    if below := list(shortfalls(bar, record.evidence)):
        message = f"`{source.name}` is below its bar: {'; '.join(below)}"
        hint = f"see the rows in dispute with `evalreg calibrate {source.name}`"
        return BarCheck(record, (Diagnostic("E712", message, hint, path),), bar)
    return BarCheck(record, (), bar)


def _other_judge(name: str, evidence: Evidence, judge_change: JudgeChange | None) -> str | None:
    judge = evidence.judge_identity
    return judge_change(judge, f"the calibration of `{name}`") if judge and judge_change else None


def _unusable(finding: Diagnostic, bar: Bar) -> BarCheck:
    if not bar:
        message = f"{finding.message}, so no figures are stamped"
        finding = Diagnostic("W710", message, finding.hint, finding.path)
    return BarCheck(None, (finding,), bar)


def promotion_refusal(
    folder: Path, definition: Definition, judge_change: JudgeChange
) -> Diagnostic | None:
    """Return why published content is below the bar that its folder sets now, if it is.

    It may have been published before there was a bar, or been edited in the portal.
    """
    path = folder / SETTINGS_FILE
    if not path.exists() or TABLE not in (document := read_toml(path)).data:
        return None
    if not (bar := _bar_in(conform(document, "evaluator"))):
        return None
    evidence = Evidence.on(definition)
    below = list(shortfalls(bar, evidence)) if evidence else ["it was never calibrated"]
    if evidence and (change := _other_judge(definition.name, evidence, judge_change)):
        below = [f"its calibration is stale: {change}"]
    with suppress(InputError):
        # The version has the old figures until the next `publish`, which a red `plan` holds up.
        recorded = CalibrationRecord.load(folder / RECORD_FILE).evidence
        if not below and recorded.digest == definition.digest:
            below = list(shortfalls(bar, recorded))
    if not below:
        return None
    message = f"the version of `{definition.name}` to promote is below its bar: {'; '.join(below)}"
    hint = "calibrate it and publish it to the source, or name the other evaluators to promote"
    return Diagnostic("E712", message, hint, path, document.line_of([TABLE]))
