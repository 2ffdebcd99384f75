"""Make a variant of a run a version."""

import hashlib
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from creditglm.errors import ApprovalError, DataError, StoreError
from creditglm.models.model import Model
from creditglm.registry.champion import ChampionScores
from creditglm.registry.evidence import Evidence
from creditglm.registry.gates import AgainstChampion
from creditglm.registry.history import GATE_RESULTS, Event, GateResult, History, Origin, Version
from creditglm.registry.mirror import CHALLENGER, set_alias, show_in_mlflow
from creditglm.registry.record import ApprovalRecord
from creditglm.store import artifacts
from creditglm.store.client import Store, champion_number, ensure_created
from creditglm.store.model_folder import save_pyfunc

if TYPE_CHECKING:
    from creditglm.registry.registry import Registry

_RUN_TAG, _UNFINISHED = "variant_run_id", "not fully registered"
_PARAMS_SHOWN = ("default", "horizon_months")  # so that the page of a version says what it predicts


def register(registry: Registry, run: Evidence, variant: Run, by: str) -> Version:
    """The same model of the same data and study is registered once, so the version may be of an earlier run."""
    store, name = registry.store, variant.info.run_name
    if "cutoff" not in variant.data.metrics:
        raise ApprovalError(
            f"{name} has no cutoff, and so could decide nothing ({variant.data.tags['standing']}). "
            "Register another variant, or set cutoff to a number."
        )
    origin = Origin(
        variant=name,
        run_id=variant.info.run_id,
        training_run_id=run.training.info.run_id,
        trained_by=run.training.data.tags["mlflow.user"],
        fingerprint=f"{variant.data.params['data_fingerprint']}-{variant.data.params['study_fingerprint']}",
    )

    def twin(history: History) -> Version | None:
        return next((one for one in history.versions.values() if _is_twin(registry, one, origin, variant)), None)

    with store.workspace.lock("registry"):
        if (version := twin(registry.history())) is None:
            event = _registration(registry, run, variant, origin, by)
            version = twin(registry.record.append(lambda history: None if twin(history) else event))
            assert version is not None
            if version.number != event.version:  # another machine was quicker
                store.client.delete_model_version(registry.study.name, str(event.version))
            else:
                _list_as_a_model(store, origin, artifacts.model_of(store, variant), version.number)
        if version.verdict is None:
            show_in_mlflow(registry.record, {version.number})
            set_alias(registry.record, CHALLENGER, version.number)
    return version


def _is_twin(registry: Registry, version: Version, origin: Origin, variant: Run) -> bool:
    """Another release may make another model of the same data and study; and a lost model can be made again."""
    if (version.origin.variant, version.origin.fingerprint) != (origin.variant, origin.fingerprint):
        return False
    if version.origin == origin:
        return True
    with suppress(StoreError):
        earlier, model = registry.model_of(version), artifacts.model_of(registry.store, variant)
        return earlier.record.format_version == model.record.format_version and earlier.agrees_with(model)
    return False


def _registration(registry: Registry, run: Evidence, variant: Run, origin: Origin, by: str) -> Event:
    """MLflow's version and the copies of its files are made first. Only the event makes them count."""
    store = registry.store
    gates, against = _gates_today(registry, run, variant)
    files = registry.files(number := _mlflow_version(registry.record, variant, artifacts.model_of(store, variant)))
    files.keep(artifacts.MODEL, model := store.artifact(origin.run_id, artifacts.MODEL))
    is_the_winner = origin.variant == run.training.data.tags["winner"]  # whom the run's report is about
    for name in (artifacts.FOOTPRINT, artifacts.REPORT) if is_the_winner else (artifacts.FOOTPRINT,):
        files.keep(name, store.artifact(origin.training_run_id, name))
    return Event(
        action="registered",
        version=number,
        model_sha256=hashlib.sha256(model).hexdigest(),
        by=by,
        gates=gates,
        champion_version=against,
        origin=origin,
    )


def _gates_today(registry: Registry, run: Evidence, variant: Run) -> tuple[tuple[GateResult, ...], int | None]:
    """The run's gates, and the champion that they hold it against. Another may have been promoted since the run."""
    gates = GATE_RESULTS.validate_json(registry.store.artifact(variant.info.run_id, artifacts.GATES))
    against = champion_number(run.training)
    if registry.history().champion == against or (champion := registry.champion()) is None:
        return gates, against
    try:
        found = ChampionScores(champion, run.stages.split.test).compare(artifacts.model_of(registry.store, variant))
        against = champion.version
    except DataError as error:  # promote makes the comparison, on the data as it is then
        found = f"it has not been held against version {champion.version}, for want of its run's rows. {error}"
    redone = AgainstChampion(found, registry.study.gates.champion_p).result()
    return tuple(redone if gate.name == redone.name else gate for gate in gates), against


def _mlflow_version(record: ApprovalRecord, variant: Run, model: Model) -> int:
    """A new one, unless an attempt that was cut short left one. Its files are the record's, so they outlast the run."""
    store, record_id, run_id = record.store, record.opened(), variant.info.run_id
    own = f"name = '{record.name}' and tags.{_RUN_TAG} = '{run_id}' and tags.status = '{_UNFINISHED}'"
    if not store.model_versions(own):
        with store.artifacts(record_id) as folder:
            save_pyfunc(model, folder / "models" / run_id, with_code=True)
        create = partial(
            store.client.create_model_version,
            record.name,
            f"{store.client.get_run(record_id).info.artifact_uri}/models/{run_id}",
            record_id if store.is_server else run_id,  # a server takes only the run that holds the files
            tags={"variant": variant.info.run_name, _RUN_TAG: run_id, "status": _UNFINISHED}
            | {key: value for key, value in variant.data.params.items() if key in _PARAMS_SHOWN},
        )
        ensure_created(create, partial(store.model_versions, own))
    first, *twins = sorted(int(one.version) for one in store.model_versions(own))
    for twin in twins:  # where a request that seemed lost took effect late
        store.client.delete_model_version(record.name, str(twin))
    return first


def _list_as_a_model(store: Store, origin: Origin, model: Model, number: int) -> None:
    """Beside its runs, in MLflow's Models column."""
    with tempfile.TemporaryDirectory() as scratch, suppress(MlflowException):  # it is only shown
        save_pyfunc(model, folder := Path(scratch) / "model", origin.run_id)
        store.log_model(f"version {number}", folder, [origin.training_run_id, origin.run_id])
