"""Load a version, with its hash checked."""

import hashlib
import time

from creditglm.errors import StoreError
from creditglm.models.model import Model
from creditglm.models.record import ModelRecord
from creditglm.registry.champion import Champion, LostChampion
from creditglm.registry.footprint import Footprint
from creditglm.registry.history import Version
from creditglm.registry.mirror import CHAMPION, aliased, move_is_unfinished
from creditglm.registry.record import ApprovalRecord
from creditglm.registry.version_files import VersionFiles
from creditglm.store.client import Store
from creditglm.tracking import artifacts


class RegisteredModel(Model):
    def __init__(self, record: ModelRecord, version: int) -> None:
        super().__init__(record)
        self.version = version


def load_version(store: Store, version: Version) -> RegisteredModel:
    place = f"Version {version.number} of {store.study.name}"
    content = VersionFiles.of(store, version).read(artifacts.MODEL)
    if hashlib.sha256(content).hexdigest() != version.model_sha256:
        raise StoreError(
            f"{place} has been altered: its model file no longer has the hash on record. "
            "Restore the file from a backup, or roll back."
        )
    return RegisteredModel(Model.from_json(content, place).record, version.number)


def load_model(store: Store, number: int | None = None) -> RegisteredModel:
    """The champion; or any version by its number, approved or not."""
    ledger = ApprovalRecord(store)
    if number is not None:
        return load_version(store, ledger.history().version(number))
    for pause in (0, 1, 3) if store.is_server else (0,):  # not halfway through a promotion, here or elsewhere
        time.sleep(pause)
        with store.workspace.lock("registry"):
            history, alias = ledger.history(), aliased(ledger, CHAMPION)
            agree = alias == history.champion or move_is_unfinished(ledger, history)
        if agree:
            break
    if not agree:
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
    return Footprint.model_validate_json(VersionFiles.of(store, version).read(artifacts.FOOTPRINT))


def current_champion(store: Store) -> Champion | LostChampion | None:
    return champion_of(store, ApprovalRecord(store).history().champion)


def champion_of(store: Store, number: int | None) -> Champion | LostChampion | None:
    """One whose files are gone or altered must not stop its successor from being trained."""
    if number is None:
        return None
    version = ApprovalRecord(store).history().version(number)
    try:
        return Champion(number, load_version(store, version), footprint_of(store, version))
    except StoreError as error:
        return LostChampion(number, str(error))
