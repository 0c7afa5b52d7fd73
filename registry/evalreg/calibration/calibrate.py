"""`calibrate`: evaluators graded on their labels, held to their bars, and recorded."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evalreg.calibration.findings import Calibration, CalibrationReport
from evalreg.calibration.grading import CalibrationOptions as CalibrationOptions
from evalreg.calibration.grading import grade_labels
from evalreg.calibration.labels import LABEL
from evalreg.context import Context
from evalreg.evidence.bar import bar_of, shortfalls
from evalreg.evidence.record import (
    RECORD_FILE,
    CalibrationRecord,
    columns_of,
    hash_labels,
    labels_file,
)
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.kinds import kind_of
from evalreg.source.loading import Source, folder_names, load
from evalreg.source.tree import EVALUATORS

_GET_LABELS = "`evalreg report RUN --labels FILE.csv` writes rows to label"


def calibrate(
    context: Context, names: Sequence[str], options: CalibrationOptions
) -> CalibrationReport:
    """Calibrate the named evaluators, or each folder that has labels or a bar."""
    for name, column in options.columns.items():
        if not column or (name != LABEL and not isinstance(column, str)):
            hint = f"name one for each input; only `{LABEL}` may have several, one for each rater"
            raise EvalregError(f"`{name}` cannot be read from {len(column)} columns", hint)
    if options.labels is not None and len(set(names)) != 1:
        hint = "name it, as in `evalreg calibrate NAME --labels FILE`"
        raise EvalregError("a file of labels is for one evaluator", hint)
    folders = set(folder_names(context.root))
    pinned = [name for name in names if name in context.lock.pins and name not in folders]
    own = [name for name in names if name not in pinned]
    if options.labels is not None:
        # A name that is neither a folder nor a pin is refused later, with how to pin it.
        own = [name for name in own if name in folders]
    sources = load(context.root, own).valid() if own or not names else {}
    skipped = {} if names else _needing_a_judge(context, sources)
    chosen = list(dict.fromkeys(names)) or [
        name for name, each in sources.items() if _has_labels(each) and name not in skipped
    ]
    if not chosen:
        raise _nothing_to_calibrate(skipped)
    for name in chosen if options.labels is None else ():
        _require_labels(name, sources.get(name))
    found = {name: _calibrate(context, name, sources.get(name), options) for name in chosen}
    return CalibrationReport(found, skipped)


def _has_labels(source: Source) -> bool:
    """Whether a folder has labels, or a bar for which it needs them."""
    return bool(labels_file(source.folder) or bar_of(source))


def _needing_a_judge(context: Context, sources: dict[str, Source]) -> dict[str, str]:
    return {
        name: "no judge is set"
        for name, each in sources.items()
        if kind_of(each.definition.contract.type).judged
        and not context.judge_name
        and _has_labels(each)
    }


def _nothing_to_calibrate(skipped: dict[str, str]) -> EvalregError:
    if skipped:
        message = "every evaluator that has labels needs a judge, and none is set"
        return EvalregError(message, "set `JUDGE_MODEL_DEPLOYMENT`")
    hint = f"add `{EVALUATORS}/NAME/labels.jsonl` or `labels.csv`; {_GET_LABELS}"
    return EvalregError("no evaluator has labels", hint)


def _require_labels(name: str, source: Source | None) -> None:
    if source is None:
        hint = f"give your own with `--labels FILE`; {_GET_LABELS}"
        raise EvalregError(f"`{name}` is only pinned, so its labels are not here", hint)
    if labels_file(source.folder) is None:
        hint = f"add `labels.jsonl` or `labels.csv` to {display(source.folder)}; {_GET_LABELS}"
        raise EvalregError(f"`{name}` has no labels", hint)


def _calibrate(
    context: Context, name: str, source: Source | None, options: CalibrationOptions
) -> Calibration:
    own = labels_file(source.folder) if source else None
    labels = own if options.labels is None else options.labels
    assert labels is not None
    path = Path(labels).resolve() if isinstance(labels, str | os.PathLike) else None
    # Hashed first, so that an edit during the grading leaves the record stale.
    labels_hash = hash_labels(source) if source and own and own.resolve() == path else None
    columns = {**(columns_of(source) if source else {}), **options.columns}
    found, verdicts = grade_labels(context, name, labels, replace(options, columns=columns))
    counts = found.evidence.confusion
    if counts.errors == counts.rows:
        found = replace(found, problems=found.problems or ["no row got a verdict"])
    if source is None:
        return found
    bar = bar_of(source)
    found = replace(found, bar=bar, shortfalls=list(shortfalls(bar, found.evidence)))
    if labels_hash is None:
        return replace(found, not_recorded="these are not the folder's own labels")
    if why := _why_not_record(found, source, options):
        return replace(found, not_recorded=why)
    record = source.folder / RECORD_FILE
    CalibrationRecord(found.evidence, labels_hash, verdicts).save(record)
    return replace(found, record=record)


def _why_not_record(found: Calibration, source: Source, options: CalibrationOptions) -> str | None:
    """Return why these figures are not those of the folder's content on all of its labels."""
    if options.limit is not None:
        return "`--limit` was given"
    if options.threshold is not None:
        return "`--threshold` was given; to keep it, set `threshold` in evaluator.toml"
    if any(columns_of(source).get(name) != each for name, each in options.columns.items()):
        return "`--column` was given; to keep it, set `columns` under `[calibration]`"
    if found.evidence.digest != source.definition.digest:
        return "the pinned version is not the folder's content"
    return "the grading did not succeed" if found.problems else None
