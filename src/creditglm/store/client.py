"""A study's experiment in MLflow: in the workspace's own database, unless MLFLOW_TRACKING_URI names another."""

import logging
import math
import os
import re
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import sqlalchemy.exc
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param, Run, RunInfo, ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH

from creditglm.errors import StoreError, suggestion
from creditglm.store.deleted import HIDDEN
from creditglm.store.embedded import as_moved, embedded_uri
from creditglm.study.schema import Study
from creditglm.workspace import Workspace

KIND_TAG = "creditglm.kind"
CHAMPION_TAG = "creditglm.champion_version"
_REQUEST_TAG = "mlflow.creditglm.request"  # the UI hides tags that begin so
TRAINING_LAYOUT = "?workflowType=machine_learning"  # ends an address; a new browser would open the one for GenAI
_PAUSES_IN_SECONDS = (1, 4, 10)
LONGEST_TAG = 5_000  # what every MLflow backend takes


class Store:
    """Writes ask to be synchronous, since MLFLOW_ENABLE_ASYNC_LOGGING would hide a refusal and reorder them."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.workspace = Workspace.beside(study.file)
        self._artifact_locations: dict[str, str] = {}
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it logs what it then raises

    @cached_property
    def uri(self) -> str:
        return absolute_uri(os.environ.get("MLFLOW_TRACKING_URI", "")) or embedded_uri(self.workspace)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http", "databricks"))

    @cached_property
    def client(self) -> MlflowClient:
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "6")  # rides out about two minutes
        return MlflowClient(self.uri, absolute_uri(os.environ.get("MLFLOW_REGISTRY_URI", "")) or self.uri)

    @cached_property
    def experiment_id(self) -> str:
        return self.experiment(self.study.name)

    def experiment(self, name: str) -> str:
        """The id of the experiment with this name, which is made if need be."""
        with self.workspace.lock("store"):
            experiment = self.client.get_experiment_by_name(name)
            if experiment is None:
                location = None if self.is_server else f"{self.workspace.artifact_root}/{name}"
                tags = {"mlflow.experimentKind": "custom_model_development"}
                create = partial(self.client.create_experiment, name, location, tags)
                with unless("RESOURCE_ALREADY_EXISTS"):  # another machine may have made it first
                    ensure_created(create, partial(self.client.get_experiment_by_name, name))
                return self.experiment(name)
        if experiment.lifecycle_stage != "active":
            raise StoreError(
                f'The MLflow experiment "{name}" is deleted. With MLFLOW_TRACKING_URI set to its store, restore it: '
                f"mlflow experiments restore -x {experiment.experiment_id}"
            )
        return experiment.experiment_id

    def runs(self, condition: str, view: int = ViewType.ACTIVE_ONLY, experiment_id: str = "") -> list[Run]:
        """All that meet it, the newest first."""
        return _all_pages(partial(self.client.search_runs, [experiment_id or self.experiment_id], condition, view))

    def model_versions(self, condition: str) -> list[ModelVersion]:
        return _all_pages(partial(self.client.search_model_versions, condition))

    def create_run(self, experiment_id: str, name: str, tags: dict[str, str]) -> RunInfo:
        """Exactly one, though a proxy may lose the answer."""
        if not self.is_server:
            run = self.client.create_run(experiment_id, None, tags, name).info
            self._artifact_locations[run.run_id] = run.artifact_uri  # to ask later would load all its metrics
            return run
        request = uuid.uuid4().hex
        find = partial(self.runs, f"tags.`{_REQUEST_TAG}` = '{request}'", experiment_id=experiment_id)
        ensure_created(partial(self.client.create_run, experiment_id, None, tags | {_REQUEST_TAG: request}, name), find)
        made, *twins = find()
        for twin in twins:
            self.client.set_terminated(twin.info.run_id, "KILLED")
            self.client.delete_run(twin.info.run_id)
        return made.info

    @property
    def web_address(self) -> str:
        """Of MLflow's UI: the server's, or else where `creditglm ui` last started one."""
        if self.uri.startswith("http"):
            return re.sub(r"//[^/]*@", "//", self.uri).rstrip("/")
        file = self.workspace.ui_address_file
        return file.read_text(encoding="utf-8") if file.exists() else "http://127.0.0.1:5000"

    def run_address(self, run_id: str, page: str = "") -> str:
        return f"{self.web_address}/#/experiments/{self.experiment_id}/runs/{run_id}{page}{TRAINING_LAYOUT}"

    def run_if_any(self, run_id: str) -> Run | None:
        with unless("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_run(run_id)
        return None

    def latest_training_run(self) -> Run:
        finished = f"tags.`{KIND_TAG}` = 'training' and attributes.status = 'FINISHED'"
        runs = self.client.search_runs([self.experiment_id], finished, max_results=1, order_by=["start_time DESC"])
        if not runs:
            raise StoreError(f"{self.study.name} has no finished run yet. Start one with creditglm run.")
        return runs[0]

    def variant_runs(self, training: Run) -> list[Run]:
        return self.runs(f"tags.`mlflow.parentRunId` = '{training.info.run_id}'", ViewType.ALL)

    def variant_run(self, training: Run, name: str) -> Run:
        runs = {run.info.run_name: run for run in self.variant_runs(training)}
        if name not in runs:
            raise StoreError(f'The run has no variant "{name}". {suggestion(name, runs)}')
        if "failure" in runs[name].data.tags:
            raise StoreError(f"{name} could not be fitted: {runs[name].data.tags['failure']}")
        return runs[name]

    def log_values(self, run: RunInfo, params: Mapping[str, object], metrics: Iterable[tuple[str, float, int]]) -> None:
        """Each metric is a key, a value and a step. One that is not defined is left out."""
        now = run.start_time  # MLflow keeps one copy of a value that is logged again with the same time
        self.client.log_batch(  # the client cuts it into batches that the server accepts
            run.run_id,
            metrics=[Metric(key, float(value), now, step) for key, value, step in metrics if math.isfinite(value)],
            params=[Param(key, str(value)[:MAX_PARAM_VAL_LENGTH]) for key, value in params.items()],
            synchronous=True,
        )

    def artifact(self, run_id: str, path: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            return Path(self._files_of(run_id).download_artifacts(path, folder)).read_bytes()

    def artifact_paths(self, run_id: str, folder: str = "") -> list[str]:
        return [file.path for file in self._files_of(run_id).list_artifacts(folder or None)]

    @contextmanager
    def artifacts(self, run_id: str) -> Iterator[Path]:
        """A folder whose files become the run's."""
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            self._files_of(run_id).log_artifacts(folder)

    def log_model(self, name: str, folder: Path, run_ids: list[str]) -> None:
        """As an output of these runs. MLflow lists it beside the first."""
        logged = self.client.create_logged_model(self.experiment_id, name, source_run_id=run_ids[0])
        get_artifact_repository(logged.artifact_location, tracking_uri=self.uri).log_artifacts(str(folder))
        self.client.finalize_logged_model(logged.model_id, "READY")
        for run_id in run_ids:
            self.client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])

    def _files_of(self, run_id: str) -> ArtifactRepository:
        """The client would cache this by run id for the whole process, and copies of a workspace share ids."""
        if run_id not in self._artifact_locations:
            self._artifact_locations[run_id] = self.client.get_run(run_id).info.artifact_uri.removesuffix(HIDDEN)
        location = self._artifact_locations[run_id]
        if self.workspace.is_read_only and not os.environ.get("MLFLOW_TRACKING_URI"):
            location = as_moved(location, self.workspace)
        return get_artifact_repository(location, tracking_uri=self.uri)


def _all_pages(search: Callable[..., Any]) -> list:
    found = list(page := search())
    while page.token:
        found += (page := search(page_token=page.token))
    return found


def absolute_uri(uri: str) -> str:
    """A store's or a database's URI that means the same in any working directory, as another process may have."""
    if found := re.fullmatch(r"((?:sqlite|duckdb)(?:\+\w+)?:///(?!file:)|file:(?!/)|)([^/:?][^:?]*)(\?.*)?", uri):
        scheme, path, query = found.groups("")
        if not uri.startswith("databricks"):
            folder = quote(str(Path.cwd())) if scheme else Path.cwd()
            return f"{scheme}{folder}/{path}{query}"
    return uri


def champion_number(training: Run) -> int | None:
    """The champion that a training run was held against."""
    return int(training.data.tags[CHAMPION_TAG] or 0) or None


def ensure_created(create: Callable[[], object], find: Callable[[], object]) -> None:
    """MLflow's client does not repeat a creation that a server or proxy failed, since it may have taken effect."""
    for pause in _PAUSES_IN_SECONDS:
        try:
            create()
            return
        except MlflowException as error:
            if error.get_http_status_code() < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
        time.sleep(pause)
        if find():
            return
    create()


@contextmanager
def store_errors(store: str = "The MLflow store", setting: str = "MLFLOW_TRACKING_URI") -> Iterator[None]:
    """Say what a store or the disk refused, without any password that a URL in the message may hold."""
    try:
        yield
    except (MlflowException, sqlalchemy.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
        cause = re.sub(r"//[^/\s]*@", "//", str(error).partition("\n")[0])[:400].rstrip(".")
        cure = f"Check the free disk space, and {setting} if it is set."
        if re.search("read-?only|permission denied", str(error), re.IGNORECASE):
            cure = "This command writes to it, so run it where the store can be written."
        raise StoreError(f"{store} failed: {cause}. {cure}") from None


@contextmanager
def unless(code: Literal["RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"]) -> Iterator[None]:
    """Leave the block quietly if MLflow answers so."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise
