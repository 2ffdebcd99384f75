"""Make a variant of a run a version."""

import hashlib

from mlflow.entities import Run

from creditglm.errors import ApprovalError
from creditglm.registry.display import CHALLENGER, set_alias, show_in_mlflow
from creditglm.registry.history import Event, History, Origin, Version
from creditglm.registry.keeping import KeptFiles
from creditglm.registry.ledger import Ledger
from creditglm.registry.versions import fingerprint_of
from creditglm.tracking import artifacts
from creditglm.tracking.store import Store, champion_number

_LONGEST_DESCRIPTION = 5_000  # of a version, in MLflow's schema


def register(store: Store, training: Run, variant: Run, by: str) -> tuple[Version, bool]:
    """The version, and whether it is of this run: the same variant of the same data and study is registered once."""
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
        fingerprint=fingerprint_of(variant),
    )

    def twin(history: History) -> Version | None:
        return history.twin(name, origin.fingerprint)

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
        for number in history.champions[-2:]:
            KeptFiles(ledger, number, history.version(number).origin).complete()
    return version, version.origin.run_id == run_id


def _registration(ledger: Ledger, origin: Origin, training: Run, variant: Run, by: str) -> Event:
    """MLflow's version and the copies of its files are made first. Only the event makes them count."""
    store = ledger.store
    ledger.opened()
    kept = KeptFiles(ledger, number := _mlflow_version(store, variant), origin)
    kept.complete()
    if origin.variant == training.data.tags["winner"]:
        kept.keep(artifacts.REPORT, store.artifact(origin.training_run_id, artifacts.REPORT))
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
