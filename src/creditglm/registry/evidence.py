"""What a validator reads about a version, or about the latest run: its MLflow runs, its study and its report."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from mlflow.entities import Run

from creditglm.errors import DataError, StoreError
from creditglm.models.model import Model
from creditglm.registry.history import History, Version
from creditglm.registry.keeping import KeptFiles
from creditglm.registry.ledger import Ledger
from creditglm.registry.versions import champion_of, fingerprint_of
from creditglm.report.page import Provenance, finished_report, stamped
from creditglm.study.loading import study_from_text
from creditglm.study.schema import Study
from creditglm.tracking import artifacts
from creditglm.tracking.store import Store, champion_number
from creditglm.training.revisiting import Revisit, assess_again

# Given the study as it was, the study as it is and the data's fingerprint, it reads and splits the rows again.
Rereader = Callable[[Study, Study, str], Revisit]


@dataclass(frozen=True)
class Evidence:
    store: Store
    training: Run
    version: Version | None  # none for the latest run

    @classmethod
    def of(cls, store: Store, number: int | None) -> "Evidence":
        if number is None:
            return cls(store, store.latest_training_run(), None)
        version = Ledger(store).history().version(number)
        if (training := store.run_if_any(version.origin.training_run_id)) is None:
            raise StoreError(f"The MLflow runs of version {number} have been deleted. Restore them from a backup.")
        return cls(store, training, version)

    def variant(self, name: str | None = None) -> Run:
        """By default the version's own, or else the winner."""
        own = self.version.origin.variant if self.version else self.training.data.tags["winner"]
        return self.store.variant_run(self.training, name or own)

    def models(self) -> list[Model]:
        fitted = (run for run in self.store.variant_runs(self.training) if "failure" not in run.data.tags)
        return [artifacts.model_of(self.store, run) for run in fitted]

    @property
    def study_has_changed(self) -> bool:
        return self.store.study.fingerprint() != self.training.data.params["study_fingerprint"]

    def revisit(self, reread: Rereader) -> Revisit:
        """No borrower's row is stored, so the data is read again, under the study as it was."""
        then = now = self.store.study
        if self.study_has_changed:
            then = study_from_text(self.store.artifact(self.training.info.run_id, artifacts.STUDY).decode(), now.file)
        return reread(then, now, self.training.data.params["data_fingerprint"])


def report_of(store: Store, number: int | None, reread: Rereader) -> tuple[str, Version]:
    """The page, headed by where its version stands now."""
    history = Ledger(store).history()
    if number is None:
        training = store.latest_training_run()
        version = history.twin(training.data.tags["winner"], fingerprint_of(training))
        page = store.artifact(training.info.run_id, artifacts.REPORT)
    else:
        version = history.version(number)
        page = kept_report(store, version, reread)
    if version is None:
        raise StoreError(f"The winner of the latest run is not in the record of {store.study.name}. Run it again.")
    is_rejected = history.standing(version.number) == "rejected"
    return stamped(page.decode(), _standing(history, version), is_rejected), version


def kept_report(store: Store, version: Version, reread: Rereader) -> bytes:
    """A run's report is about its winner. For another variant one is made once, from the same rows."""
    kept = KeptFiles(Ledger(store), version.number, version.origin)
    if page := kept.copy_of(artifacts.REPORT):
        return page
    evidence = Evidence.of(store, version.number)
    if version.origin.variant == evidence.training.data.tags["winner"]:
        return store.artifact(version.origin.training_run_id, artifacts.REPORT)
    try:
        page = _made_again(evidence, version, reread).encode()
    except DataError as error:
        raise DataError(
            f"Version {version.number} was not the winner of its run, so its report needs that run's rows. {error}"
        ) from None
    kept.keep(artifacts.REPORT, page)
    return page


def _made_again(evidence: Evidence, version: Version, reread: Rereader) -> str:
    store, training = evidence.store, evidence.training
    champion = champion_of(store, champion_number(training))
    assessment = assess_again(evidence.revisit(reread), champion, version.origin.variant)
    ours, stored = assessment.comparison.subject.model, artifacts.model_of(store, evidence.variant())
    if ours.beta.shape != stored.beta.shape or not np.allclose(ours.beta, stored.beta, rtol=1e-5, atol=1e-8):
        raise DataError("This creditglm no longer fits the same model to them. Change the study, and run it anew.")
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
