"""Register a variant as a version, and load one back with its hash checked."""

import hashlib

from mlflow.entities import Run
from pydantic import TypeAdapter

from creditglm.errors import StoreError
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.registry.display import CHALLENGER, CHAMPION, aliased, show_in_mlflow
from creditglm.registry.history import Event, Origin, Version
from creditglm.registry.ledger import Ledger
from creditglm.tracking.results import MODEL_PATH
from creditglm.tracking.store import Store
from creditglm.training.champion import Champion
from creditglm.training.footprint import Footprint
from creditglm.training.gates import Gate


class RegisteredModel(Model):
    def __init__(self, record: ModelRecord, version: int) -> None:
        super().__init__(record)
        self.version = version


def register(store: Store, training: Run, variant: Run, by: str) -> tuple[Version, bool]:
    """The version, and whether it is new: the same variant of the same data and study is registered once."""
    ledger, run_id, params = Ledger(store), variant.info.run_id, variant.data.params
    origin = Origin(
        variant=variant.info.run_name,
        run_id=run_id,
        training_run_id=training.info.run_id,
        trained_by=training.data.tags["mlflow.user"],
        fingerprint=f"{params['data_fingerprint']}-{params['study_fingerprint']}",
    )
    with store.workspace.lock("registry"):
        history = ledger.history()
        same = (
            one
            for one in history.versions.values()
            if (one.origin.variant, one.origin.fingerprint) == (origin.variant, origin.fingerprint)
        )
        version = next(same, None)
        is_new = version is None
        if version is None:
            ledger.opened()
            tags = {"variant": origin.variant, "status": "not fully registered"}
            source = f"{variant.info.artifact_uri}/model"
            number = int(
                store.client.create_model_version(
                    ledger.name, source, run_id, tags, description=params["formula"]
                ).version
            )
            event = Event(
                action="registered",
                version=number,
                model_sha256=hashlib.sha256(store.artifact(run_id, MODEL_PATH)).hexdigest(),
                by=by,
                gates=TypeAdapter(tuple[Gate, ...]).validate_json(store.artifact(run_id, "gates.json")),
                champion_version=int(training.data.tags["creditglm.champion_version"] or 0) or None,
                origin=origin,
            )
            version = ledger.append(lambda _: event).version(number)
        if version.verdict is None:
            show_in_mlflow(ledger, [version.number])
            store.client.set_registered_model_alias(ledger.name, CHALLENGER, str(version.number))
    return version, is_new


def load_version(store: Store, version: Version) -> RegisteredModel:
    place = f"Version {version.number} of {store.study.name}"
    content = store.artifact(version.origin.run_id, MODEL_PATH)
    if hashlib.sha256(content).hexdigest() != version.model_sha256:
        raise StoreError(
            f"{place} has been altered: its model file no longer has the hash on record. "
            "Restore the file from a backup, or roll back."
        )
    return RegisteredModel(ModelRecord.from_json(content, place), version.number)


def load_model(store: Store, number: int | None = None) -> RegisteredModel:
    """The champion; or any version by its number, approved or not."""
    ledger = Ledger(store)
    if number is not None:
        return load_version(store, ledger.history().version(number))
    with store.workspace.lock("registry"):  # not halfway through a promotion
        history, alias = ledger.history(), aliased(ledger, CHAMPION)
    if alias != history.champion:
        cure = (
            f"Put it back with creditglm promote {store.study.file.name} {history.champion}."
            if history.champion
            else "Approve and promote a version."
        )
        raise StoreError(
            f'The alias "{CHAMPION}" of {ledger.name} is on {f"version {alias}" if alias else "no version"}, but the '
            f"record says that {f'version {history.champion}' if history.champion else 'none'} was promoted. {cure}"
        )
    if history.champion is None:
        raise StoreError(
            f"{ledger.name} has no champion yet. Approve and promote a version, or name one with --version."
        )
    return load_version(store, history.version(history.champion))


def footprint_of(store: Store, version: Version) -> Footprint:
    return Footprint.model_validate_json(store.artifact(version.origin.training_run_id, "training_footprint.json"))


def current_champion(store: Store) -> Champion | None:
    number = Ledger(store).history().champion
    return None if number is None else champion_of(store, number)


def champion_of(store: Store, number: int) -> Champion:
    version = Ledger(store).history().version(number)
    return Champion(version.number, load_version(store, version), footprint_of(store, version))
