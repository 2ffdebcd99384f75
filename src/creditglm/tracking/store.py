"""The MLflow store of a workspace: embedded SQLite, unless MLFLOW_TRACKING_URI names another."""

import logging
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import sqlalchemy.exc
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from creditglm.errors import StoreError
from creditglm.study.schema import Study
from creditglm.workspace import Workspace, written_whole

log = logging.getLogger(__name__)
KIND_TAG = "creditglm.kind"
DAGSTER_RUN_TAG = "creditglm.dagster_run_id"
_PLACES_OF_ARTIFACTS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


class Store:
    """One study's experiment."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.workspace = Workspace.beside(study.file)
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it logs what it then raises

    @cached_property
    def uri(self) -> str:
        return os.environ.get("MLFLOW_TRACKING_URI") or self._embedded_uri()

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http", "databricks"))

    @property
    def artifact_root(self) -> str:
        return (self.workspace.root / "artifacts").as_uri()

    @cached_property
    def client(self) -> MlflowClient:
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "6")  # rides out about two minutes
        return MlflowClient(self.uri, os.environ.get("MLFLOW_REGISTRY_URI") or self.uri)

    @cached_property
    def experiment_id(self) -> str:
        return self.experiment(self.study.name)

    def experiment(self, name: str) -> str:
        """The id of the experiment with this name, which is made if need be."""
        with self.workspace.lock("store"):
            experiment = self.client.get_experiment_by_name(name)
            if experiment is None:
                location = None if self.is_server else f"{self.artifact_root}/{name}"
                tags = {"mlflow.experimentKind": "custom_model_development"}
                with unless_it_exists():
                    return self.client.create_experiment(name, location, tags)
                return self.experiment(name)
        if experiment.lifecycle_stage != "active":
            raise StoreError(f'The MLflow experiment "{name}" is deleted. Restore it, or rename the study.')
        return experiment.experiment_id

    def latest_training_run(self) -> Run:
        finished = f"tags.`{KIND_TAG}` = 'training' and attributes.status = 'FINISHED'"
        runs = self.client.search_runs([self.experiment_id], finished, max_results=1, order_by=["start_time DESC"])
        if not runs:
            raise StoreError(f"{self.study.name} has no finished run yet. Start one with creditglm run.")
        return runs[0]

    def artifact(self, run_id: str, path: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, path, folder)).read_bytes()

    @contextmanager
    def artifacts(self, run_id: str) -> Iterator[Path]:
        """A folder whose files become the run's."""
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            self.client.log_artifacts(run_id, folder)

    def _embedded_uri(self) -> str:
        database = self.workspace.created() / "mlflow.db"
        with self.workspace.lock("store"):
            if not database.exists():
                self._create(database)
            self._follow_move(database)
        return _sqlite_uri(database)

    def _create(self, database: Path) -> None:
        """Migrations that are interrupted leave a broken database, so they run on a draft."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        log.info("Creating the MLflow store")
        for abandoned in database.parent.glob(f".*-{database.name}*"):
            abandoned.unlink()
        with written_whole(database) as draft:
            SqlAlchemyStore(_sqlite_uri(draft), self.artifact_root).engine.dispose()

    def _follow_move(self, database: Path) -> None:
        """MLflow stores absolute paths. Its default experiment's tells where the workspace used to be."""
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            [(location,)] = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0")
            old_root = location.removesuffix("/0")
            if old_root == self.artifact_root or not old_root.endswith("/artifacts"):
                return
            for table, columns in _PLACES_OF_ARTIFACTS.items():
                for column in columns:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old_root + "/", "new": self.artifact_root + "/"},
                    )


@contextmanager
def store_errors(store: str = "The MLflow store", setting: str = "MLFLOW_TRACKING_URI") -> Iterator[None]:
    """Say what a store or the disk refused, without any password that a URL in the message may hold."""
    try:
        yield
    except (MlflowException, sqlalchemy.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
        cause = re.sub(r"//[^/\s]*@", "//", str(error).partition("\n")[0])[:400].rstrip(".")
        raise StoreError(f"{store} failed: {cause}. Check the free disk space, and {setting} if it is set.") from None


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """Another machine may have made it first."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _sqlite_uri(database: Path) -> str:
    return "sqlite:///" + str(database).replace("%", "%25").replace("?", "%3F")
