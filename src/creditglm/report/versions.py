"""The validation report of a version."""

from dataclasses import replace
from datetime import UTC, datetime

from creditglm.errors import DataError, StoreError, listing
from creditglm.registry.assessment import assess
from creditglm.registry.gates import ProhibitedColumns
from creditglm.registry.history import History, Version
from creditglm.registry.registry import Registry
from creditglm.report.page import Provenance, finished_report, with_standing
from creditglm.store import artifacts


def report_of(registry: Registry, number: int | None) -> tuple[str, Version]:
    """The page, headed by where its version stands now."""
    history, training = registry.history(), registry.evidence().training if number is None else None
    version = history.version(int(training.data.tags["registered_version"]) if training else number or 0)
    if training and training.info.run_id != version.origin.training_run_id:  # a later run that gave the same model
        page = registry.store.artifact(training.info.run_id, artifacts.REPORT)
    else:
        page = kept_report(registry, version)
    lines, prohibited = _standing(history, version), _prohibited_since(registry, version)
    if prohibited:
        lines.insert(1, f"It uses {listing(prohibited)}, which the study now prohibits, so it cannot be approved.")
    is_a_warning = bool(prohibited) or history.standing(version.number) == "rejected"
    return with_standing(page.decode(), registry.study.name, lines, is_a_warning), version


def kept_report(registry: Registry, version: Version) -> bytes:
    """A run's report is about its winner and the champion of that day. Any other is made once, from the same rows."""
    kept, name = registry.files(version.number), artifacts.REPORT
    if version.gated_against != version.first_gated_against:
        name = f"report-against-version-{version.gated_against}.html"
    if page := kept.find(name):
        return page
    try:
        page = _made_again(registry, version).encode()
    except (DataError, StoreError) as error:
        if first := kept.find(artifacts.REPORT):  # its heading will give the later comparison
            return first
        raise DataError(f"Version {version.number} has no report yet, and one needs its run's rows. {error}") from None
    if not registry.store.workspace.is_read_only:
        kept.keep(name, page)
    return page


def _prohibited_since(registry: Registry, version: Version) -> list[str]:
    if not (registry.study.prohibited and version.gates[ProhibitedColumns.name].passed):
        return []
    return ProhibitedColumns(registry.model_of(version).columns, registry.study.prohibited).used


def _made_again(registry: Registry, version: Version) -> str:
    """All variants are fitted, since each is judged only on the rows that all can score."""
    evidence, variant = registry.evidence(version.number), version.origin.variant
    was_compared = version.gated_against is not None or version.gates["champion"].passed
    champion = registry.as_champion(version.gated_against) if was_compared else registry.champion()
    assessment = assess(evidence.stages.evaluation, evidence.stages.study, champion, variant)
    if not assessment.comparison.subject.model.agrees_with(registry.model_of(version)):
        raise DataError("This creditglm no longer fits the same model to those rows. Run the study again.")
    if was_compared:
        assessment = replace(assessment, gates=assessment.gates | {variant: list(version.gates.values())})
    training, params = evidence.training, evidence.training.data.params
    versions = {key.removeprefix("version/"): params[key] for key in sorted(params) if key.startswith("version/")}
    made = Provenance(version.origin.trained_by, training.info.start_time, training.info.run_id, versions)
    return finished_report(assessment, made)


def _standing(history: History, version: Version) -> list[str]:
    lines = [
        f"This is version {version.number}, {version.origin.variant}. On {datetime.now(UTC):%Y-%m-%d} it is "
        f"{history.standing_in_words(version.number)}."
    ]
    if verdict := version.verdict:
        lines.append(f"It was {verdict.summary.rstrip('.')}.")
    if version.gated_against != version.first_gated_against:
        lines.append(
            f"It has since been held against version {version.gated_against}, and {version.gates['champion']}."
        )
    if history.champion not in (None, version.number, version.gated_against):
        lines.append(f"The champion is now version {history.champion}, which this report does not hold it against.")
    if failed := [f"{one.name} (waived)" if one.name in version.waived else one.name for one in version.failed_gates]:
        lines.append(f"On record, it fails these gates: {', '.join(failed)}.")
    return [*lines, f"Its model file has the SHA-256 {version.model_sha256}."]
