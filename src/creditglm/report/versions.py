"""The validation report of a version."""

from dataclasses import replace
from datetime import UTC, datetime

from creditglm.errors import DataError, StoreError
from creditglm.registry.evidence import Evidence, Rereader
from creditglm.registry.history import History, Version
from creditglm.registry.record import ApprovalRecord
from creditglm.registry.version_files import VersionFiles
from creditglm.registry.versions import champion_of
from creditglm.report.page import Provenance, finished_report, stamped
from creditglm.store.client import Store
from creditglm.tracking import artifacts
from creditglm.training.reproduce import assess_again


def report_of(store: Store, number: int | None, reread: Rereader) -> tuple[str, Version]:
    """The page, headed by where its version stands now."""
    history = ApprovalRecord(store).history()
    training = store.latest_training_run() if number is None else None
    version = history.version(int(training.data.tags["registered_version"]) if training else number or 0)
    if training and training.info.run_id != version.origin.training_run_id:  # a later run that gave the same model
        page = store.artifact(training.info.run_id, artifacts.REPORT)
    else:
        page = kept_report(store, version, reread)
    is_rejected = history.standing(version.number) == "rejected"
    return stamped(page.decode(), _standing(history, version), is_rejected), version


def kept_report(store: Store, version: Version, reread: Rereader) -> bytes:
    """A run's report is about its winner and the champion of that day. Any other is made once, from the same rows."""
    kept, name = VersionFiles.of(store, version), artifacts.REPORT
    if version.gated_against != version.first_gated_against:
        name = f"report-against-version-{version.gated_against}.html"
    if page := kept.find(name):
        return page
    try:
        page = _made_again(Evidence.of(store, version.number), version, reread).encode()
    except (DataError, StoreError) as error:
        if first := kept.find(artifacts.REPORT):  # its heading will give the later comparison
            return first
        raise DataError(f"Version {version.number} has no report yet, and one needs its run's rows. {error}") from None
    if not store.workspace.is_read_only:
        kept.complete()  # a version that has a folder is taken to have its copies
        kept.keep(name, page)
    return page


def _made_again(evidence: Evidence, version: Version, reread: Rereader) -> str:
    store, training, variant = evidence.store, evidence.training, version.origin.variant
    revisit, history = evidence.revisit(reread), ApprovalRecord(store).history()
    was_compared = version.gated_against is not None or version.gates["champion"].passed
    champion = champion_of(store, version.gated_against if was_compared else history.champion)
    assessment = assess_again(revisit, champion, variant)
    if not assessment.comparison.subject.model.agrees_with(artifacts.model_of(store, evidence.variant())):
        raise DataError("This creditglm no longer fits the same model to them. Run the study anew.")
    if was_compared:
        assessment = replace(assessment, gates=assessment.gates | {variant: list(version.gates.values())})
    params = training.data.params
    versions = {key.removeprefix("version/"): params[key] for key in sorted(params) if key.startswith("version/")}
    made = Provenance(version.origin.trained_by, training.info.start_time, training.info.run_id, versions)
    return finished_report(assessment, made)


def _standing(history: History, version: Version) -> list[str]:
    standing = history.standing(version.number)
    lines = [
        f"This is version {version.number}, {version.origin.variant}. On {datetime.now(UTC):%Y-%m-%d} it is "
        f"{'the ' * (standing == 'champion')}{standing}."
    ]
    if verdict := version.verdict:
        lines.append(f"It was {verdict.summary.rstrip('.')}.")
    if version.gated_against != version.first_gated_against:
        lines.append(
            f"It has since been held against version {version.gated_against}, and {version.gates['champion']}."
        )
    if history.champion not in (None, version.number, version.gated_against):
        lines.append(f"The champion is now version {history.champion}, which this report does not hold it against.")
    if failed := [gate.name + " (waived)" * (gate.name in version.waived) for gate in version.failed_gates]:
        lines.append(f"On record, it fails these gates: {', '.join(failed)}.")
    return [*lines, f"Its model file has the SHA-256 {version.model_sha256}."]
