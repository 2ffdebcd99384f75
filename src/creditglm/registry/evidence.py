"""What a validator reads about a version, or about the latest run: its MLflow runs, and the rows behind them."""

from collections.abc import Callable
from dataclasses import dataclass

from mlflow.entities import Run

from creditglm.errors import DataError, StoreError
from creditglm.models.model import Model
from creditglm.registry.footprint import Footprint
from creditglm.registry.history import Version
from creditglm.registry.record import ApprovalRecord
from creditglm.store.client import Store
from creditglm.study.loading import study_from_text
from creditglm.study.schema import Study
from creditglm.tracking import artifacts
from creditglm.training.reproduce import Revisit

# Given the study as it was, the study as it is and the data's fingerprint, it reads and splits the rows again.
Rereader = Callable[[Study, Study, str], Revisit]


def read_once(reread: Rereader) -> Rereader:
    """For several uses of one run's rows."""
    found: dict[str, Revisit] = {}

    def remembering(then: Study, now: Study, fingerprint: str) -> Revisit:
        if fingerprint not in found:
            found[fingerprint] = reread(then, now, fingerprint)
        return found[fingerprint]

    return remembering


@dataclass(frozen=True)
class Evidence:
    store: Store
    training: Run
    version: Version | None  # none for the latest run

    @classmethod
    def of(cls, store: Store, number: int | None) -> "Evidence":
        if number is None:
            return cls(store, store.latest_training_run(), None)
        version = ApprovalRecord(store).history().version(number)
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
            if artifacts.SUITE in self.store.artifact_paths(self.training.info.run_id):
                then = then.with_suite(self.store.artifact(self.training.info.run_id, artifacts.SUITE))
        revisit = reread(then, now, self.training.data.params["data_fingerprint"])
        train, test, counts = revisit.split.train, revisit.split.test, self.training.data.metrics
        footprint = Footprint.model_validate_json(self.store.artifact(self.training.info.run_id, artifacts.FOOTPRINT))
        known = footprint.holds(train.frame)
        if (len(train), len(test)) != (counts["train_rows"], counts["test_rows"]) or known is None or not known.all():
            raise DataError("Its data is no longer cleaned and split as it was. Use the release of that run.")
        return revisit
