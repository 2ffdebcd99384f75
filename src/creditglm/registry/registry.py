"""One answer to every question about a study's versions, its champion and its approval record."""

import hashlib
import logging

from creditglm.errors import StoreError
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.registry import approval, registration, settling
from creditglm.registry.champion import Champion, LostChampion
from creditglm.registry.evidence import Evidence
from creditglm.registry.footprint import Footprint
from creditglm.registry.history import History, Version
from creditglm.registry.mirror import CHALLENGER, CHAMPION, aliased, move_is_unfinished
from creditglm.registry.record import ApprovalRecord
from creditglm.registry.version_files import VersionFiles
from creditglm.store import artifacts
from creditglm.store.client import Store

log = logging.getLogger(__name__)


class RegisteredModel(Model):
    """A `Model` whose `version` is its number in the registry, and whose `variant` is its name in its run."""

    def __init__(self, record: ModelRecord, version: int, variant: str) -> None:
        super().__init__(record)
        self.version, self.variant = version, variant


class Registry:
    """What changes the record is in `registration.py`, `approval.py` and `settling.py`."""

    register = registration.register
    approve, reject = approval.approve, approval.reject
    promote, rollback = approval.promote, approval.rollback
    settle = settling.settle

    def __init__(self, store: Store) -> None:
        self.store, self.study, self.record = store, store.study, ApprovalRecord(store)
        self._evidence: dict[str, Evidence] = {}

    def history(self) -> History:
        return self.record.history()

    def challenger(self) -> int | None:
        return aliased(self.record, CHALLENGER)

    def files(self, number: int) -> VersionFiles:
        return VersionFiles(self.record, number)

    def load(self, number: int | None = None) -> RegisteredModel:
        """The champion; or any version by its number, approved or not."""
        return self.model_of(self._promoted_version() if number is None else self.history().version(number))

    def model_of(self, version: Version) -> RegisteredModel:
        place = f"Version {version.number} of {self.study.name}"
        content = self.files(version.number).read(artifacts.MODEL)
        if hashlib.sha256(content).hexdigest() != version.model_sha256:
            raise StoreError(
                f"{place} has been altered: its model file no longer has the hash on record. "
                "Restore the file from a backup, or roll back."
            )
        return RegisteredModel(Model.from_json(content, place).record, version.number, version.origin.variant)

    def footprint(self, number: int) -> Footprint:
        return Footprint.model_validate_json(self.files(number).read(artifacts.FOOTPRINT))

    def champion(self) -> Champion | LostChampion | None:
        return self.as_champion(self.history().champion)

    def as_champion(self, number: int | None) -> Champion | LostChampion | None:
        """One whose files are gone or altered must not stop its successor from being trained."""
        if number is None:
            return None
        version = self.history().version(number)
        try:
            return Champion(number, self.model_of(version), self.footprint(number))
        except StoreError as error:
            return LostChampion(number, str(error))

    def evidence(self, number: int | None = None) -> Evidence:
        """Of a version's run, or else of the latest. A run's rows are read once, however often they are asked for."""
        if number is None:
            training = self.store.latest_training_run()
        elif found := self.store.run_if_any(self.history().version(number).origin.training_run_id):
            training = found
        else:
            raise StoreError(f"The MLflow runs of version {number} have been deleted. Restore them from a backup.")
        return self._evidence.setdefault(training.info.run_id, Evidence(self.store, training))

    def _promoted_version(self) -> Version:
        """The champion on record, whatever MLflow's alias says."""
        with self.store.workspace.lock("registry"):
            history, alias = self.history(), aliased(self.record, CHAMPION)
            if history.champion is None:
                raise StoreError(
                    f"{history.name} has no champion yet. Approve and promote a version, or name one with --version."
                )
            if alias != history.champion and not move_is_unfinished(self.record, history):
                log.warning(
                    'In MLflow the alias "%s" is on %s, but version %d is the champion on record, and is used. '
                    "creditglm ui settles that while it runs; so does creditglm promote.",
                    *(CHAMPION, f"version {alias}" if alias else "no version", history.champion),
                )
        return history.version(history.champion)
