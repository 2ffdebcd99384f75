"""A workspace's own MLflow database: made whole, migrated whole, and at home wherever the folder is moved."""

import gc
import logging
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from creditglm.errors import StoreError
from creditglm.files import written_whole
from creditglm.store.deleted import drop_triggers, hide_what_is_deleted, remove_purged_files
from creditglm.workspace import Workspace

log = logging.getLogger(__name__)
_PLACES_OF_ARTIFACTS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def embedded_uri(workspace: Workspace) -> str:
    """MLflow's migrations leave a broken database if they are interrupted, so they always run on a draft."""
    database = workspace.mlflow_database
    with workspace.lock("store"):
        if database.exists():
            _migrate(database)
        else:
            _create(workspace.created() / database.name, workspace.artifact_root)
        if not workspace.is_read_only:
            with _opened(database) as connection, connection:
                _follow_move(connection, workspace.artifact_root)
                hide_what_is_deleted(connection, workspace.artifact_root)
                remove_purged_files(connection, workspace.artifact_root)
    return _uri(database)


def as_moved(location: str, workspace: Workspace) -> str:
    """Where an artifact lies now, for a workspace that has moved and whose database cannot be told so."""
    with _opened(workspace.mlflow_database) as connection:
        old_root = _recorded_root(connection)
    return (
        workspace.artifact_root + location.removeprefix(old_root) if location.startswith(old_root + "/") else location
    )


def _create(database: Path, artifact_root: str) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    log.info("Creating the MLflow store")
    with written_whole(database) as draft:
        SqlAlchemyStore(_uri(draft), artifact_root).engine.dispose()


def _migrate(database: Path) -> None:
    """An upgraded MLflow opens no database of an older one."""
    with _opened(database) as connection:
        [(revision,)] = connection.execute("SELECT version_num FROM alembic_version")
    if revision == _revisions()[0]:
        return
    if revision not in _revisions():
        raise StoreError(f"{database} was written by a newer MLflow than this one. Upgrade mlflow.")

    import mlflow.db

    backup = database.with_name(f"mlflow-{revision}.db")
    log.info("Migrating the MLflow store for this version of MLflow; %s keeps it as it was", backup)
    with written_whole(backup) as draft:
        _copy(database, draft)
    with written_whole(database) as draft:
        _copy(database, draft)
        with _opened(draft) as connection:
            drop_triggers(connection)  # SQLite rebuilds no table that another one's trigger names
        mlflow.db.upgrade.main([_uri(draft)], standalone_mode=False)
        gc.collect()  # only this closes its engine, and Windows renames no open file


@cache
def _revisions() -> list[str]:
    """Those of the installed MLflow's schema, the latest first."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return [script.revision for script in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]


def _follow_move(connection: sqlite3.Connection, artifact_root: str) -> None:
    old_root = _recorded_root(connection)
    if old_root == artifact_root or not old_root.endswith("/artifacts"):
        return
    for table, columns in _PLACES_OF_ARTIFACTS.items():
        for column in columns:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old_root + "/", "new": artifact_root + "/"},
            )


def _recorded_root(connection: sqlite3.Connection) -> str:
    """MLflow stores absolute paths. Its default experiment's tells where the workspace used to be."""
    [(location,)] = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0")
    return location.removesuffix("/0")


def _copy(database: Path, target: Path) -> None:
    with _opened(database) as source, _opened(target) as copy:
        source.backup(copy)


def _opened(database: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(database, timeout=60))


def _uri(database: Path) -> str:
    return "sqlite:///" + str(database).replace("%", "%25").replace("?", "%3F")
