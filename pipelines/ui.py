"""Dagster's web server and daemon, and MLflow's UI, for some studies."""

import json
import logging
import os
from pathlib import Path

from creditglm.files import write_text
from creditglm.pipelines.definitions import loaded_studies
from creditglm.pipelines.instance import dagster_home
from creditglm.pipelines.reloading import Reloader
from creditglm.servers import Server, run_servers
from creditglm.store.client import Store, absolute_uri, store_errors
from creditglm.tracking.views import runs_page

log = logging.getLogger(__name__)
_LOCATION = "from creditglm.pipelines import build_definitions\n\ndefs = build_definitions([{path!a}])\n"


def serve_ui(study_files: list[Path], dagster_port: int, mlflow_port: int) -> None:
    """Dagster's state is in the first study's workspace. Each MLflow store gets a server, on rising ports."""
    stores = loaded_studies(study_files, Store)
    workspace = stores[0].workspace
    folder, locations = workspace.folder("ui"), _locations(study_files)
    servers = [_dagster(locations, dagster_home(workspace), dagster_port, folder, _absolute_settings(stores))]
    with store_errors():
        local = {store.uri: store for store in stores if not store.is_server}
        for port, store in enumerate(local.values(), start=mlflow_port):
            servers.append(
                _mlflow("MLflow" if len(local) == 1 else f"MLflow for {store.study.name}", store, port, folder)
            )
        for store in (store for store in stores if not store.is_server):
            write_text(
                store.workspace.ui_address_file, f"http://127.0.0.1:{mlflow_port + list(local).index(store.uri)}"
            )
        for store in (store for store in stores if store.is_server):
            log.info("MLflow is the server in MLFLOW_TRACKING_URI: %s%s", store.web_address, runs_page(store))
    log.info("The servers' logs are in %s", folder)
    run_servers(servers, Reloader(locations, dagster_port))


def _dagster(locations: dict[str, Path], home: Path, port: int, folder: Path, settings: dict[str, str]) -> Server:
    return Server(
        "Dagster",
        ["dagster", "dev", "--log-level", "warning", "--workspace", str(_workspace_file(locations, folder))],
        port,
        health_path="/server_info",
        log_file=folder / "dagster.log",
        environment={**settings, "DAGSTER_HOME": str(home), "NO_COLOR": "1"},
    )


def _mlflow(name: str, store: Store, port: int, folder: Path) -> Server:
    artifact_root = store.workspace.artifact_root
    return Server(
        name,
        ["mlflow", "server", "--workers=1", "--no-serve-artifacts", "--default-artifact-root", artifact_root],
        port,
        health_path="/health",
        log_file=folder / f"mlflow-{port}.log",
        page=runs_page(store),
        # The URI may hold a password, which a command line would show to everyone.
        environment={
            "MLFLOW_BACKEND_STORE_URI": store.uri,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_ENABLE_AI_GATEWAY": "false",
        },
    )


def _absolute_settings(stores: list[Store]) -> dict[str, str]:
    """The servers run in their own folder, where a relative path would name a second, empty store."""
    studies = [store.study for store in stores]
    sources = [
        source
        for study in studies
        for source in (*study.sources, study.monitoring.data, study.monitoring.history)
        if source
    ]
    names = {"MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", *filter(None, (source.url_env for source in sources))}
    settings = {name: absolute_uri(os.environ[name]) for name in names if os.environ.get(name)}
    if os.environ.get("CREDITGLM_HOME"):
        settings["CREDITGLM_HOME"] = str(stores[0].workspace.root)
    if storage := os.environ.get("CREDITGLM_STORAGE"):
        settings["CREDITGLM_STORAGE"] = absolute_uri(storage)
    return settings


def _locations(study_files: list[Path]) -> dict[str, Path]:
    """A code location for each study, so that a broken one shows its error and harms no other."""
    locations: dict[str, Path] = {}
    for path in dict.fromkeys(path.absolute() for path in study_files):
        name = f"{path.parent.name}-{path.stem}"
        locations[f"{name}-{len(locations)}" if name in locations else name] = path
    return locations


def _workspace_file(locations: dict[str, Path], folder: Path) -> Path:
    entries = []
    for place, (name, path) in enumerate(locations.items()):
        write_text(module := folder / f"location_{place}.py", _LOCATION.format(path=str(path)))
        entries.append({"python_file": {"relative_path": module.name, "location_name": name}})
    write_text(file := folder / "workspace.yaml", json.dumps({"load_from": entries}))
    return file
