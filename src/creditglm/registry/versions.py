"""Register a variant as a version, and load one back with its hash checked."""

import hashlib
import time

from mlflow.entities import Run

from creditglm.errors import StoreError
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.registry.display import CHALLENGER, CHAMPION, aliased, set_alias, show_in_mlflow
from creditglm.registry.history import Event, History, Origin, Version
from creditglm.registry.ledger import Ledger
from creditglm.tracking import artifacts
from creditglm.tracking.store import CHAMPION_TAG, Store
from creditglm.training.champion import Champion
from creditglm.training.footprint import Footprint


class RegisteredModel(Model):
    def __init__(self, record: ModelRecord, version: int) -> None:
        super().__init__(record)
        self.version = version


def register(store: Store, training: Run, variant: Run, by: str) -> tuple[Version, bool]:
    """The version, and whether it is of this run: the same variant of the same data and study is registered once."""
    ledger, run_id, params = Ledger(store), variant.info.run_id, variant.data.params
    origin = Origin(
        variant=variant.info.run_name,
        run_id=run_id,
        training_run_id=training.info.run_id,
        trained_by=training.data.tags["mlflow.user"],
        fingerprint=f"{params['data_fingerprint']}-{params['study_fingerprint']}",
    )

    def twin(history: History) -> Version | None:
        wanted = origin.variant, origin.fingerprint
        return next((v for v in history.versions.values() if (v.origin.variant, v.origin.fingerprint) == wanted), None)

    with store.workspace.lock("registry"):
        if (version := twin(ledger.history())) is None:
            event = _registration(ledger, origin, training, variant, by)
            version = twin(ledger.append(lambda history: None if twin(history) else event))
            assert version is not None
            if version.number != event.version:  # another machine was quicker
                store.client.delete_model_version(ledger.name, str(event.version))
        if version.verdict is None:
            show_in_mlflow(ledger, {version.number})
            set_alias(ledger, CHALLENGER, version.number)
    return version, version.origin.run_id == run_id


def _registration(ledger: Ledger, origin: Origin, training: Run, variant: Run, by: str) -> Event:
    """MLflow's version is made first, unless an attempt that was cut short left one. Only the event makes it count."""
    store, run_id = ledger.store, origin.run_id
    ledger.opened()
    made = store.client.search_model_versions(f"name = '{ledger.name}' and run_id = '{run_id}'")
    if not made:
        tags, source = (
            {"variant": origin.variant, "status": "not fully registered"},
            f"{variant.info.artifact_uri}/model",
        )
        made.append(
            store.client.create_model_version(
                ledger.name, source, run_id, tags, description=variant.data.params["formula"]
            )
        )
    return Event(
        action="registered",
        version=int(made[0].version),
        model_sha256=hashlib.sha256(store.artifact(run_id, artifacts.MODEL)).hexdigest(),
        by=by,
        gates=artifacts.gates_of(store, variant),
        champion_version=int(training.data.tags[CHAMPION_TAG] or 0) or None,
        origin=origin,
    )


def load_version(store: Store, version: Version) -> RegisteredModel:
    place = f"Version {version.number} of {store.study.name}"
    content = store.artifact(version.origin.run_id, artifacts.MODEL)
    if hashlib.sha256(content).hexdigest() != version.model_sha256:
        raise StoreError(
            f"{place} has been altered: its model file no longer has the hash on record. "
            "Restore the file from a backup, or roll back."
        )
    return RegisteredModel(Model.from_json(content, place).record, version.number)


def load_model(store: Store, number: int | None = None) -> RegisteredModel:
    """The champion; or any version by its number, approved or not."""
    ledger = Ledger(store)
    if number is not None:
        return load_version(store, ledger.history().version(number))
    for pause in (0, 1, 3) if store.is_server else (0,):  # not halfway through a promotion, here or elsewhere
        time.sleep(pause)
        with store.workspace.lock("registry"):
            history, alias = ledger.history(), aliased(ledger, CHAMPION)
        if alias == history.champion:
            break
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
    return Footprint.model_validate_json(store.artifact(version.origin.training_run_id, artifacts.FOOTPRINT))


def current_champion(store: Store) -> Champion | None:
    number = Ledger(store).history().champion
    return None if number is None else champion_of(store, number)


def champion_of(store: Store, number: int) -> Champion:
    version = Ledger(store).history().version(number)
    return Champion(version.number, load_version(store, version), footprint_of(store, version))
