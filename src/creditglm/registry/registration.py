"""Make a variant of a run a version."""

import hashlib
from contextlib import suppress

from mlflow.entities import Run

from creditglm.errors import ApprovalError, DataError, StoreError
from creditglm.registry.champion import Arena
from creditglm.registry.evidence import Evidence, Rereader
from creditglm.registry.gates import Gate, champion_gate
from creditglm.registry.history import Event, History, Origin, Version
from creditglm.registry.mirror import CHALLENGER, set_alias, show_in_mlflow
from creditglm.registry.record import ApprovalRecord
from creditglm.registry.version_files import VersionFiles, keep_all
from creditglm.registry.versions import current_champion, load_version
from creditglm.store.client import Store, champion_number
from creditglm.tracking import artifacts

_LONGEST_DESCRIPTION = 5_000  # of a version, in MLflow's schema


def register(
    store: Store, training: Run, variant: Run, by: str, reread: Rereader | None = None
) -> tuple[Version, bool]:
    """The version, and whether it is of this run: the same model of the same data and study is registered once.

    `reread` is for a run that has ended, since when another version may have become the champion.
    """
    ledger, name, run_id = ApprovalRecord(store), variant.info.run_name, variant.info.run_id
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
            gates, against = artifacts.gates_of(store, variant), champion_number(training)
            if reread and history.champion != against:
                gate, against = _against_the_champion_now(Evidence(store, training, None), variant, reread)
                gates = tuple(gate if one.name == gate.name else one for one in gates)
            event = _registration(ledger, origin, variant, by, gates, against)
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
        if version.origin == origin:
            return True
        earlier, model = load_version(store, version), artifacts.model_of(store, variant)
        return earlier.record.format_version == model.record.format_version and earlier.agrees_with(model)
    return False


def _against_the_champion_now(evidence: Evidence, variant: Run, reread: Rereader) -> tuple[Gate, int | None]:
    """The champion gate on the run's test rows, and the version that it was held against."""
    store, champion = evidence.store, current_champion(evidence.store)
    assert champion is not None
    try:
        test, model = evidence.revisit(reread).split.test, artifacts.model_of(store, variant)
    except DataError as error:  # promote makes the comparison, on the data as it is then
        obstacle = f"it has not been held against version {champion.version}, for want of its run's rows. {error}"
        return champion_gate(obstacle, store.study.gates), champion_number(evidence.training)
    duel = Arena(champion, test).duel(model, model.probabilities(model.encode(test.frame)))
    return champion_gate(duel, store.study.gates), champion.version


def _registration(
    ledger: ApprovalRecord, origin: Origin, variant: Run, by: str, gates: tuple[Gate, ...], against: int | None
) -> Event:
    """MLflow's version and the copies of its files are made first. Only the event makes them count."""
    store = ledger.store
    ledger.opened()
    kept = VersionFiles(store, number := _mlflow_version(store, variant), origin)
    kept.complete()
    return Event(
        action="registered",
        version=number,
        model_sha256=hashlib.sha256(kept.read(artifacts.MODEL)).hexdigest(),
        by=by,
        gates=gates,
        champion_version=against,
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
