"""Keep `mlflow gc`, run on a copy of a workspace, away from the original's files.

A copy has the original's absolute paths, and `mlflow gc` removes files before it writes anything that the database
could refuse. So whatever is deleted has a location that leads nowhere, until it is restored. The database notes what
`mlflow gc` has purged, and the next command removes those files from its own workspace. MLflow has no hook for any of
this, so it is done with triggers on MLflow's tables.
"""

import sqlite3
from contextlib import suppress

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

HIDDEN = ".deleted"  # ends such a location
_LOCATIONS = {"runs": "artifact_uri", "logged_models": "artifact_location"}
_IS_DELETED = {
    "runs": "lifecycle_stage = 'deleted'",
    "logged_models": "(lifecycle_stage = 'deleted' OR experiment_id IN "
    "(SELECT experiment_id FROM experiments WHERE lifecycle_stage = 'deleted'))",
}


def hide_what_is_deleted(connection: sqlite3.Connection, artifact_root: str) -> None:
    """Now and from now on."""
    [(root,)] = connection.execute("SELECT quote(?)", [artifact_root + "/"])
    wanted = _triggers(root)
    if _own_triggers(connection) == wanted:
        return
    for table, is_deleted in _IS_DELETED.items():  # first, since this opens the transaction
        connection.execute(_hiding(table, root, is_deleted, is_deleted))
    drop_triggers(connection)
    connection.execute("CREATE TABLE IF NOT EXISTS creditglm_purged (place TEXT)")
    for trigger in wanted.values():
        connection.execute(trigger)


def remove_purged_files(connection: sqlite3.Connection, artifact_root: str) -> None:
    """But for those that a registered version is loaded from."""
    for (place,) in connection.execute("SELECT place FROM creditglm_purged").fetchall():
        location = f"{artifact_root}/{place}".removesuffix(HIDDEN)
        in_use = "SELECT 1 FROM model_versions WHERE instr(source, :here) = 1 OR instr(storage_location, :here) = 1"
        if not connection.execute(in_use, {"here": location}).fetchall():
            with suppress(OSError):  # a file that is open on Windows must not stop a command; the next tries again
                get_artifact_repository(location).delete_artifacts()
                connection.execute("DELETE FROM creditglm_purged WHERE place = ?", [place])


def drop_triggers(connection: sqlite3.Connection) -> None:
    for name in _own_triggers(connection):
        connection.execute(f"DROP TRIGGER {name}")


def _own_triggers(connection: sqlite3.Connection) -> dict[str, str]:
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND name LIKE 'creditglm%'"
    return dict(connection.execute(query))


def _triggers(root: str) -> dict[str, str]:
    is_deleted = "new.lifecycle_stage = 'deleted'"
    of_experiment = "experiment_id = new.experiment_id"
    changes = {
        "runs": _hiding("runs", root, "run_uuid = new.run_uuid", is_deleted),
        "logged_models": _hiding("logged_models", root, "model_id = new.model_id", is_deleted),
        # An experiment's logged models are not marked with it, but are purged with it.
        "experiments": _hiding("logged_models", root, of_experiment, f"{is_deleted} OR lifecycle_stage = 'deleted'"),
    }
    bodies = {
        f"creditglm_{table}_marked": f"AFTER UPDATE OF lifecycle_stage ON {table} BEGIN {change}; END"
        for table, change in changes.items()
    }
    for table, column in _LOCATIONS.items():
        bodies[f"creditglm_{table}_purged"] = (
            f"AFTER DELETE ON {table} WHEN instr(old.{column}, {root}) = 1 AND old.{column} LIKE '%{HIDDEN}' "
            f"BEGIN INSERT INTO creditglm_purged VALUES (substr(old.{column}, length({root}) + 1)); END"
        )
    return {name: f"CREATE TRIGGER {name} {body}" for name, body in bodies.items()}


def _hiding(table: str, root: str, rows: str, is_deleted: str) -> str:
    """The statement that hides or shows these rows' files. Those that lie outside the workspace are left to MLflow."""
    column = _LOCATIONS[table]
    shown = f"substr({column}, 1, length({column}) - {len(HIDDEN)} * ({column} LIKE '%{HIDDEN}'))"
    ending = f"CASE WHEN ({is_deleted}) AND instr({column}, {root}) = 1 THEN '{HIDDEN}' ELSE '' END"
    return f"UPDATE {table} SET {column} = {shown} || {ending} WHERE {rows}"
