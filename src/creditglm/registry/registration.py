"""Make a variant of a run a version."""

import hashlib
from contextlib import suppress

from mlflow.entities import Run

from creditglm.errors import ApprovalError, StoreError
from creditglm.registry.display import CHALLENGER, set_alias, show_in_mlflow
from creditglm.registry.history import Event, History, Origin, Version
from creditglm.registry.keeping import KeptFiles, keep_all
from creditglm.registry.ledger import Ledger
from creditglm.registry.versions import load_version
from creditglm.tracking import artifacts
from creditglm.tracking.store import Store, champion_number

_LONGEST_DESCRIPTION = 5_000  # of a version, in MLflow's schema


def register(store: Store, training: Run, variant: Run, by: str) -> tuple[Version, bool]:
    """The version, and whether it is of this run: the same model of the same data and study is registered once."""
    ledger, name, run_id = Ledger(store), variant.info.run_name, variant.info.run_id
    if "cutoff" not in variant.data.metrics:
        raise ApprovalError(
            f"{name} has no cutoff, and so could decide nothing ({variant.data.tags['standing']}). "
            "Register another variant, or set cutoff to a number."
        )
    origin = Origin(
        variant=name,
        run_id=run_id,
        training_run_id=training.info.run_id,
        trained_by=training.data.tags["mlflow.user"],
        fingerprint=f"{variant.data.params['data_fingerprint']}-{variant.data.params['study_fingerprint']}",
    )

    def twin(history: History) -> Version | None:
        return next(
            (version for version in history.versions.values() if _is_twin(store, version, origin, variant)), None
        )

    with store.workspace.lock("registry"):
        if (version := twin(history := ledger.history())) is None:
            event = _registration(ledger, origin, training, variant, by)
            version = twin(history := ledger.append(lambda history: None if twin(history) else event))
            assert version is not None
            if version.number != event.version:  # another machine was quicker
                store.client.delete_model_version(ledger.name, str(event.version))
        if version.verdict is None:
            show_in_mlflow(ledger, {version.number})
            set_alias(ledger, CHALLENGER, version.number)
        keep_all(store, history)
    return version, version.origin.run_id == run_id


def _is_twin(store: Store, version: Version, origin: Origin, variant: Run) -> bool:
    """Another release may make another model of the same data and study; and a lost model can be made again."""
    if (version.origin.variant, version.origin.fingerprint) != (origin.variant, origin.fingerprint):
        return False
    with suppress(StoreError):
        return version.origin == origin or load_version(store, version).agrees_with(artifacts.model_of(store, variant))
    return False


def _registration(ledger: Ledger, origin: Origin, training: Run, variant: Run, by: str) -> Event:
    """MLflow's version and the copies of its files are made first. Only the event makes them count."""
    store = ledger.store
    ledger.opened()
    kept = KeptFiles(store, number := _mlflow_version(store, variant), origin)
    kept.complete()
    return Event(
        action="registered",
        version=number,
        model_sha256=hashlib.sha256(kept.read(artifacts.MODEL)).hexdigest(),
        by=by,
        gates=artifacts.gates_of(store, variant),
        champion_version=champion_number(training),
        origin=origin,
    )


def _mlflow_version(store: Store, variant: Run) -> int:
    """A new one, unless an attempt that was cut short left one."""
    name, run_id = store.study.name, variant.info.run_id
    if left := store.client.search_model_versions(f"name = '{name}' and run_id = '{run_id}'"):
        return int(left[0].version)
    made = store.client.create_model_version(
        name,
        f"{variant.info.artifact_uri}/{artifacts.MODEL_FOLDER}",
        run_id,
        tags={"variant": variant.info.run_name, "status": "not fully registered"},
        description=variant.data.params["formula"][:_LONGEST_DESCRIPTION],
    )
    return int(made.version)
