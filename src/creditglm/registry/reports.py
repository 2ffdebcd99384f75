"""The validation report of a version."""

from datetime import UTC, datetime

from creditglm.errors import DataError
from creditglm.registry.evidence import Evidence, Rereader
from creditglm.registry.history import History, Version
from creditglm.registry.keeping import KeptFiles
from creditglm.registry.ledger import Ledger
from creditglm.registry.versions import champion_of
from creditglm.report.page import Provenance, finished_report, stamped
from creditglm.tracking import artifacts
from creditglm.tracking.store import Store, champion_number
from creditglm.training.revisiting import assess_again


def report_of(store: Store, number: int | None, reread: Rereader) -> tuple[str, Version]:
    """The page, headed by where its version stands now."""
    history = Ledger(store).history()
    if number is None:
        training = store.latest_training_run()
        version = history.version(int(training.data.tags["registered_version"]))
        page = store.artifact(training.info.run_id, artifacts.REPORT)
    else:
        version = history.version(number)
        page = kept_report(store, version, reread)
    is_rejected = history.standing(version.number) == "rejected"
    return stamped(page.decode(), _standing(history, version), is_rejected), version


def kept_report(store: Store, version: Version, reread: Rereader) -> bytes:
    """A run's report is about its winner. For another variant one is made once, from the same rows."""
    kept = KeptFiles.of(store, version)
    if page := kept.find(artifacts.REPORT):
        return page
    try:
        page = _made_again(Evidence.of(store, version.number), version, reread).encode()
    except DataError as error:
        raise DataError(f"Version {version.number} has no report yet, and one needs its run's rows. {error}") from None
    kept.complete()  # a version that has a folder is taken to have its copies
    kept.keep(artifacts.REPORT, page)
    return page


def _made_again(evidence: Evidence, version: Version, reread: Rereader) -> str:
    store, training = evidence.store, evidence.training
    champion = champion_of(store, champion_number(training))
    assessment = assess_again(evidence.revisit(reread), champion, version.origin.variant)
    if not assessment.comparison.subject.model.agrees_with(artifacts.model_of(store, evidence.variant())):
        raise DataError("This creditglm no longer fits the same model to them. Run the study anew.")
    return finished_report(
        assessment, Provenance(version.origin.trained_by, training.info.start_time, training.info.run_id)
    )


def _standing(history: History, version: Version) -> list[str]:
    standing = history.standing(version.number)
    lines = [
        f"This is version {version.number}, {version.origin.variant}. On {datetime.now(UTC):%Y-%m-%d} it is "
        f"{'the ' * (standing == 'champion')}{standing}."
    ]
    if verdict := version.verdict:
        lines.append(f"It was {verdict.summary.rstrip('.')}.")
    if failed := [gate.name + " (waived)" * (gate.name in version.waived) for gate in version.failed_gates]:
        lines.append(f"On record, it fails these gates: {', '.join(failed)}.")
    return [*lines, f"Its model file has the SHA-256 {version.model_sha256}."]
