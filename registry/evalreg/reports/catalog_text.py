"""What `catalog`, `show` and `prune` print for a terminal."""

from __future__ import annotations

import json
import textwrap
from typing import TYPE_CHECKING

from evalreg.catalog import stamp
from evalreg.catalog.usage import UNSEEN
from evalreg.foundation.definition import types_of
from evalreg.foundation.diagnostics import display
from evalreg.foundation.text import columns, count, quoted, short_digest, shorten
from evalreg.kinds.mapping import input_sets

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from evalreg.catalog.search import CatalogEntry
    from evalreg.catalog.show import EvaluatorReport, HistoryEntry
    from evalreg.catalog.usage import Use
    from evalreg.foundation.definition import Contract, Json
    from evalreg.kinds.scale import Scale
    from evalreg.release.prune import PrunedVersion, PruneReport


def catalog_text(entries: Sequence[CatalogEntry]) -> str:
    rows = [["name", "version", "kind", "owner", "pinned", "description"]]
    for entry in entries:
        about = [f"[{label}: {text}]" for label, text in entry.notices.items()]
        if entry.pinned_deprecation not in (None, entry.deprecation):
            about.append(f"[Pinned version deprecated: {entry.pinned_deprecation}]")
        about.append(shorten(entry.description))
        owner, pinned = shorten(entry.owner or "-", 40), entry.pinned or "-"
        rows.append([entry.name, entry.version, entry.kind, owner, pinned, " ".join(about)])
    return columns(rows)


def evaluator_text(report: EvaluatorReport) -> str:
    """Return the files, the diff and the usage that were asked for, or else the overview."""
    blocks = [f"=== {file}\n{text.rstrip()}" for file, text in (report.source or {}).items()]
    if report.diff is not None:
        blocks.append(report.diff or "The two versions have the same files.")
    if report.usage is not None:
        blocks.append(_usage_text(report, report.usage))
    return "\n\n".join(blocks or _overview(report))


def _overview(report: EvaluatorReport) -> list[str]:
    version = report.published
    contract = version.definition.contract
    facts = [
        ["Kind", contract.type],
        ["Owner", stamp.publisher(version) or "-"],
        ["Digest", short_digest(version.digest)],
        ["Pinned", f"version {report.pin.version}" if report.pin else "no"],
        ["Metric", _scale_text(report.defaults.scale)],
    ]
    if len(metrics := report.defaults.metrics) > 1:
        facts.append(["All metrics", quoted(metrics)])
    heading = [
        f"{version.name}@{version.version}",
        *(f"{label}: {text}" for label, text in version.notices.items()),
        version.definition.details.description,
    ]
    return [
        "\n".join(filter(None, heading)),
        columns(facts),
        _section("Inputs", _inputs_text(contract)),
        _section("Parameters", _properties_text(contract.parameters, contract.required_parameters)),
        _section("In a suite", report.criterion.rstrip()),
        _section("History", _history_text(report.history)),
    ]


def _section(title: str, text: str) -> str:
    return f"{title}\n{textwrap.indent(text or 'none', '  ')}"


def _scale_text(scale: Scale) -> str:
    name = f"{scale.metric}: " if scale.metric else ""
    if scale.by_verdict:
        return f"{name}the evaluator gives its own verdict"
    if scale.threshold is None:
        return f"{name}{scale.describe_range()}, with no threshold"
    side = "above" if scale.higher_is_better else "below"
    return f"{name}{scale.describe_range()}, passes at the threshold {scale.threshold:g} or {side}"


def _inputs_text(contract: Contract) -> str:
    text = _properties_text(contract.columns, contract.required_columns)
    if len(sets := input_sets(contract)) > 1:
        text += "\nIt needs " + "; or ".join(map(quoted, sets))
    return text


def _properties_text(properties: Json, required: Collection[str]) -> str:
    rows = []
    for name in dict.fromkeys([*required, *properties]):
        schema = properties.get(name)
        schema = schema if isinstance(schema, dict) else {}
        about = [shorten(str(schema.get("description") or ""), 200)]
        about += [
            f"({word} {shorten(json.dumps(schema[key], ensure_ascii=False), 200)})"
            for key, word in (("enum", "one of"), ("default", "default"))
            if key in schema
        ]
        need = "required" if name in required else "optional"
        rows.append([name, " or ".join(types_of(schema)) or "any", need, " ".join(about).strip()])
    return columns(rows)


def _history_text(history: Sequence[HistoryEntry]) -> str:
    rows = []
    for entry in history:
        version = entry.published
        commit, dirty, _ = version.metadata.get(stamp.COMMIT, "-").partition("-dirty")
        date = f"{version.created_at:%Y-%m-%d}" if version.created_at else "-"
        notes = [f"deprecated: {version.deprecation}"] if version.deprecation else []
        notes += [f"breaking: {change.message}" for change in entry.upgrade.breaking]
        first, *rest = [*notes, *entry.upgrade.changes] or [""]
        rows.append(
            [version.version, date, commit[:12] + dirty, short_digest(version.digest), first]
        )
        rows += [["", "", "", "", note] for note in rest]
    return columns([["version", "date", "commit", "digest", "changes"], *rows])


def user_text(use: Use) -> str:
    """Return who a use is: `acme/shop (suite release)`, or `3 evals of other tools`."""
    details = [f"suite {use.suite}"] if use.suite else []
    details += [f"rule {rule}" for rule in use.rules]
    who = use.repository or "a repository that is not named"
    if not use.by_evalreg:
        who = f"{count(len(use.evals), 'eval')} of other tools"
    return f"{who} ({', '.join(details)})" if details else who


def _usage_text(report: EvaluatorReport, uses: Sequence[Use]) -> str:
    rows = [["version", "last use", "used by"]]
    existing = [entry.published.version for entry in report.history]
    for version in dict.fromkeys([*existing, *(use.version for use in uses)]):
        label = (version or "none") if version in (*existing, None) else f"{version} (gone)"
        users = [use for use in uses if use.version == version]
        rows += [[label, f"{use.last_used:%Y-%m-%d}", user_text(use)] for use in users]
        if not users:
            rows.append([label, "-", "no use seen"])
    notes = [UNSEEN]
    if floating := sorted({each for use in uses if use.version is None for each in use.evals}):
        warning = f"{count(len(floating), 'eval')} with no version, which any publish changes"
        notes.insert(0, f"warning: {warning}: {quoted(floating)}")
    return "\n".join([f"Usage of {report.published.name}", columns(rows), "", *notes])


def prune_text(report: PruneReport) -> str:
    rows = [_pruned_row(each) for each in report.versions]
    going = [each for each in report.versions if not each.kept]
    if not going:
        closing = "Nothing can be pruned."
    elif copy := going[0].copy:
        deleted = count(sum(each.deleted for each in going), "version")
        closing = f"Deleted {deleted}. The copies are in {display(copy.parent)}"
    else:
        closing = f"{UNSEEN}\n{count(len(going), 'version')} can go. Add `--yes` to delete."
    return "\n".join(filter(None, [columns(rows), closing]))


def _pruned_row(entry: PrunedVersion) -> list[str]:
    word = "keep" if entry.kept else "can go"
    if entry.deleted or entry.error:
        word = "deleted" if entry.deleted else "failed"
    remark = entry.kept or shorten(entry.error or "", 300)
    return [word, entry.published.name, f"version {entry.published.version}", remark]
