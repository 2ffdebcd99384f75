"""What a validator reads about a training run: its MLflow runs, and the rows behind them."""

from dataclasses import dataclass
from functools import cached_property

from mlflow.entities import Run

from creditglm.errors import DataError
from creditglm.models.model import Model
from creditglm.registry.footprint import Footprint
from creditglm.store import artifacts
from creditglm.store.client import Store
from creditglm.study.loading import study_from_text
from creditglm.training.reproduce import stages_as_before
from creditglm.training.stages import Stages


@dataclass(frozen=True)
class Evidence:
    store: Store
    training: Run

    def variant(self, name: str | None = None) -> Run:
        """The winner by default."""
        return self.store.variant_run(self.training, name or self.training.data.tags["winner"])

    def models(self) -> list[Model]:
        fitted = (run for run in self.store.variant_runs(self.training) if "failure" not in run.data.tags)
        return [artifacts.model_of(self.store, run) for run in fitted]

    @property
    def study_has_changed(self) -> bool:
        return self.store.study.fingerprint() != self.training.data.params["study_fingerprint"]

    @cached_property
    def stages(self) -> Stages:
        """No borrower's row is stored, so the data is read again, under the study as it was."""
        then = now = self.store.study
        if self.study_has_changed:
            then = study_from_text(self.store.artifact(self.training.info.run_id, artifacts.STUDY).decode(), now.file)
            if artifacts.SUITE in self.store.artifact_paths(self.training.info.run_id):
                then = then.with_suite(self.store.artifact(self.training.info.run_id, artifacts.SUITE))
        if "borrowers" not in self.training.data.params:  # the run is from before repeat borrowers were looked for
            split = then.split.model_copy(update={"group": then.split.group or ()})
            then = then.model_copy(update={"split": split, "weights_are": then.weights and "counts"})
        stages = stages_as_before(then, now, self.training.data.params["data_fingerprint"])
        train, test, counts = stages.split.training, stages.split.testing, self.training.data.metrics
        footprint = Footprint.model_validate_json(self.store.artifact(self.training.info.run_id, artifacts.FOOTPRINT))
        known = footprint.contains(train.sample.frame)
        if (len(train), len(test)) != (counts["train_rows"], counts["test_rows"]) or known is None or not known.all():
            raise DataError(
                "The data is no longer cleaned and split as it was in that run. "
                "Use the release of creditglm that made the run."
            )
        return stages
