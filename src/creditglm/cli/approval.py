"""Commands that decide which version is the champion."""

import logging
from typing import Annotated

import typer

from creditglm.cli.common import AsJson, By, StudyFile, command, evidence_of, opened_registry, print_json
from creditglm.errors import CreditGLMError
from creditglm.workspace import system_user

log = logging.getLogger(__name__)
Version = Annotated[int, typer.Argument(min=1, show_default=False)]
Name = Annotated[str, typer.Option(help="Your name, for the record.")]
Reason = Annotated[str, typer.Option(help="Why, for the record.")]


def register(study_file: StudyFile, variant: str, by: By = None) -> None:
    """Register another variant of the latest run as the challenger, in place of the winner."""
    with opened_registry(study_file) as registry:
        from creditglm.report.versions import kept_report

        latest = evidence_of(registry, None)
        version = registry.register(latest, latest.variant(variant), by or system_user())
        print(f"{variant} is version {version.number} of {registry.study.name}.")
        for gate in version.gates.values():
            print(f"  {gate.line}", flush=True)
        try:
            kept_report(registry, version)  # now, while the data is still there
        except CreditGLMError as error:
            log.warning("%s", error)
    print(f"Next: {command('report', study_file, '--version', version.number, '-o', 'report.html')}")


def approve(
    study_file: StudyFile,
    version: Version,
    by: Name,
    reason: Reason,
    waive: Annotated[list[str] | None, typer.Option(metavar="GATE", help="A failed gate to waive.")] = None,
) -> None:
    """Approve a version, so that it can be promoted."""
    with opened_registry(study_file) as registry:
        variant = registry.approve(version, by, reason, waive or ()).origin.variant
    print(f"Version {version} is approved: {variant}. Next: {command('promote', study_file, version)}")


def reject(study_file: StudyFile, version: Version, by: Name, reason: Reason) -> None:
    """Reject a version."""
    with opened_registry(study_file) as registry:
        registry.reject(version, by, reason)
    print(f"Version {version} is rejected.")


def promote(study_file: StudyFile, version: Version, by: By = None) -> None:
    """Make an approved version the champion."""
    with opened_registry(study_file) as registry:
        registry.promote(version, by or system_user())
    print(f"Version {version} is the champion of {registry.study.name}.")


def rollback(study_file: StudyFile, by: By = None, reason: Reason = "") -> None:
    """Restore the previous champion."""
    with opened_registry(study_file) as registry:
        champion = registry.rollback(by or system_user(), reason).champion
    print(f"Version {champion} is the champion of {registry.study.name} again.")


def history(study_file: StudyFile, as_json: AsJson = False) -> None:
    """Print every registration, approval, promotion and rollback."""
    with opened_registry(study_file) as registry:
        found = registry.history()
    if as_json:
        print_json(found.to_dict())
    else:
        print(found)
