"""`evalreg verify`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from evalreg.cli import options, output

if TYPE_CHECKING:
    from evalreg.catalog.verify import Verification


@click.command("verify")
@click.option("--strict", is_flag=True, help="Also exit with 1 if a pinned version is deprecated.")
@options.project_options
def command(strict: bool, env: str | None, as_json: bool) -> int:
    """Check every pin, and every deployed rule, against the project.

    Exits with 1 if a pinned version has changed, is gone, or has moved to another number; if a
    rule is missing, disabled, edited, or behind the lockfile; or if another model judges than in
    a calibration or at a rule's deployment.

    \b
    Examples:
      evalreg verify --env prod
    """
    with options.open_workspace(env) as workspace:
        return present(workspace.verify(strict=strict), as_json=as_json)


def present(verification: Verification, *, as_json: bool) -> int:
    """Print each check, with the next step for a pin that does not hold."""
    from evalreg.reports.pin_text import checks_text, rule_checks_text

    if as_json:
        output.emit_json(verification.to_dict())
    else:
        output.emit(checks_text(verification.checks))
        if verification.rules:
            output.emit(rule_checks_text(verification.rules))
    for check in verification.checks:
        if not check.ok:
            output.say(f"`{check.pin.name}`: {check.explanation}\nhint: {check.remedy}", "red")
        elif check.deprecation and verification.strict:
            hint = f"`evalreg show {check.pin.name}` lists the other versions"
            output.say(f"`{check.pin.name}` is pinned at a deprecated version\nhint: {hint}", "red")
    if stale := [rule.rule for rule in verification.rules if not rule.ok]:
        hint = "run `evalreg deploy`; with `--check` it shows what it would write"
        output.say(f"not as the repository has it: {', '.join(stale)}\nhint: {hint}", "red")
    return int(not verification.ok)
