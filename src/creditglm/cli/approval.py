"""Commands that decide which version is the champion."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from creditglm.cli.common import AsJson, By, StudyFile, command, opened_evidence, opened_store, print_json, reread
from creditglm.errors import CreditGLMError
from creditglm.workspace import system_user

if TYPE_CHECKING:
    from creditglm.data.loans import Loans

log = logging.getLogger(__name__)
Version = Annotated[int, typer.Argument(min=1, show_default=False)]
Name = Annotated[str, typer.Option(help="Your name, for the record.")]
Reason = Annotated[str, typer.Option(help="Why, for the record.")]


def register(study_file: StudyFile, variant: str, by: By = None) -> None:
    """Register another variant of the latest run as the challenger, in place of the winner."""
    with opened_evidence(study_file, None) as latest:
        from creditglm.registry import registration
        from creditglm.registry.evidence import read_once
        from creditglm.report import versions as reports

        store, rows = latest.store, read_once(reread)
        version, _ = registration.register(store, latest.training, latest.variant(variant), by or system_user(), rows)
        print(f"{variant} is version {version.number} of {store.study.name}.")
        for gate in version.gates.values():
            print(f"  {gate.line}", flush=True)
        try:
            reports.kept_report(store, version, rows)  # now, while the data is still there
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
    with opened_store(study_file) as store:
        from creditglm.registry import approval

        variant = approval.approve(store, version, by, reason, waive or ()).origin.variant
    print(f"Version {version} is approved: {variant}. Next: {command('promote', study_file, version)}")


def reject(study_file: StudyFile, version: Version, by: Name, reason: Reason) -> None:
    """Reject a version."""
    with opened_store(study_file) as store:
        from creditglm.registry import approval

        approval.reject(store, version, by, reason)
    print(f"Version {version} is rejected.")


def promote(study_file: StudyFile, version: Version, by: By = None) -> None:
    """Make an approved version the champion."""

    def current_loans() -> "Loans":
        log.info("The champion has changed since version %d was trained; comparing the two again", version)
        from creditglm.expectations import rereading

        return rereading.current_loans(store.study)

    with opened_store(study_file) as store:
        from creditglm.registry import approval

        approval.promote(store, version, by or system_user(), current_loans)
    print(f"Version {version} is the champion of {store.study.name}.")


def rollback(study_file: StudyFile, by: By = None, reason: Reason = "") -> None:
    """Restore the previous champion."""
    with opened_store(study_file) as store:
        from creditglm.registry import approval

        champion = approval.rollback(store, by or system_user(), reason).champion
    print(f"Version {champion} is the champion of {store.study.name} again.")


def history(study_file: StudyFile, as_json: AsJson = False) -> None:
    """Print every registration, approval, promotion and rollback."""
    with opened_store(study_file) as store:
        from creditglm.registry.record import ApprovalRecord

        found = ApprovalRecord(store).history()
    if as_json:
        print_json(found.to_dict())
    else:
        print(found)
