"""Dagster's own state, kept in the workspace unless DAGSTER_HOME says otherwise."""

import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import dagster as dg

from creditglm.files import written_whole
from creditglm.workspace import Workspace

SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Capturing each step's output starts two more processes for it, and repeats the progress lines.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""


def dagster_home(workspace: Workspace) -> Path:
    if given := os.environ.get("DAGSTER_HOME"):
        home = Path(given).expanduser().resolve()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home
    home = workspace.created() / "dagster"
    with workspace.lock("dagster"):
        if not home.exists():  # its databases are made whole or not at all, like MLflow's
            with written_whole(home) as draft:
                draft.mkdir()
                (draft / "dagster.yaml").write_text(SETTINGS, encoding="utf-8")
                with dg.DagsterInstance.from_config(str(draft)) as instance:
                    instance.get_runs_count(), instance.all_instigator_state(), instance.get_asset_keys()
    return home


def kept_open(instance: dg.DagsterInstance, run_id: str) -> ExitStack:
    """Dagster opens its SQLite files anew for each event, and whoever closes one last has to write its journal back.

    It has no setting for that, so this is the one place that knows their names. Other storages have no such files.
    """
    connections = ExitStack()
    for name in ("index", run_id):
        if (path := Path(instance.root_directory, "history", "runs", f"{name}.db")).exists():
            with suppress(sqlite3.Error):
                connection = connections.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
                connection.execute("PRAGMA schema_version").fetchall()
    return connections
