"""A team's shared servers, as real processes on loopback. docs/team.md has the same settings."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import fsspec
import pytest
import sqlalchemy

from services import CREDITGLM, free_port, postgres_server, running

SECRETS = {"database": "a-secret-password", "s3": "a-secret-s3-key", "mlflow": "a-secret-mlflow-password"}
_DAGSTER_SETTINGS = """
storage:
  postgres:
    postgres_url: {env: DAGSTER_POSTGRES_URL}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
telemetry: {enabled: false}
"""


class Team:
    def __init__(self, folder, stack):
        self.folder, self._stack, self.workers = folder, stack, []
        self.database = stack.enter_context(postgres_server(SECRETS["database"]))
        with sqlalchemy.create_engine(f"{self.database}/postgres", isolation_level="AUTOCOMMIT").connect() as server:
            for name in ("dagster", "mlflow"):
                server.exec_driver_sql(f"create database {name}")
        s3, self._mlflow_port, scheduler = free_port(), free_port(), free_port()
        self.environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}",
            "AWS_ACCESS_KEY_ID": "risk",
            "AWS_SECRET_ACCESS_KEY": SECRETS["s3"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{self._mlflow_port}",
            "MLFLOW_TRACKING_USERNAME": "admin",
            "MLFLOW_TRACKING_PASSWORD": SECRETS["mlflow"],
            "DAGSTER_POSTGRES_URL": f"{self.database.replace('+psycopg', '+psycopg2')}/dagster",
            "CREDITGLM_DASK_SCHEDULER": f"tcp://127.0.0.1:{scheduler}",
            "CREDITGLM_STORAGE": "s3://risk/creditglm",
        }
        self._start_s3(s3)
        self.start_mlflow()
        listening = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self._start("scheduler", ["dask", "scheduler", "--port", scheduler, *listening], scheduler)
        for name in ("worker-1", "worker-2"):
            worker = ["dask", "worker", f"tcp://127.0.0.1:{scheduler}", "--nthreads", 1, "--name", name, *listening]
            self.workers.append(self._start(name, worker))

    def start_mlflow(self):
        (self.folder / "auth.ini").write_text(
            "[mlflow]\ndefault_permission = READ\nadmin_username = admin\nauth_cache_ttl_seconds = 60\n"
            f"database_uri = sqlite:///{self.folder}/auth.db\n"
        )
        settings = {
            "MLFLOW_BACKEND_STORE_URI": f"{self.database}/mlflow",
            "MLFLOW_AUTH_CONFIG_PATH": str(self.folder / "auth.ini"),
            "MLFLOW_AUTH_ADMIN_PASSWORD": SECRETS["mlflow"],
            "MLFLOW_FLASK_SERVER_SECRET_KEY": "for-tests-only",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        server = ["mlflow", "server", "--app-name", "basic-auth", "--workers", 1, "--host", "127.0.0.1"]
        command = [*server, "--port", self._mlflow_port, "--artifacts-destination", "s3://risk/mlflow"]
        self._mlflow = self._start("mlflow", command, self._mlflow_port, settings)

    def stop_mlflow(self):
        for process in [self._mlflow, *self._mlflow.children(recursive=True)]:
            process.kill()
        self._mlflow.wait()

    def command(self, folder, *arguments, **settings):
        """Start creditglm as on a machine of its own, which has only this folder."""
        home = folder / "dagster-home"
        home.mkdir(parents=True, exist_ok=True)
        (home / "dagster.yaml").write_text(_DAGSTER_SETTINGS)
        environment = self.environment | {"DAGSTER_HOME": str(home)} | settings
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return self._stack.enter_context(running([*CREDITGLM, *arguments], cwd=folder, env=environment, **pipes))

    def _start_s3(self, port):
        program = shutil.which("weed") or pytest.skip("SeaweedFS is not installed")
        keys = [{"accessKey": "risk", "secretKey": SECRETS["s3"]}]
        identities = {"identities": [{"name": "risk", "credentials": keys, "actions": ["Admin"]}]}
        (self.folder / "s3.json").write_text(json.dumps(identities))
        parts = ("master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc")
        ports = [f"-{part}={free_port()}" for part in (*parts, "s3.port.grpc")]
        quiet = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        small = ["-dir=.", "-master.volumeSizeLimitMB=1024", "-volume.max=40", "-volume.preStopSeconds=0"]
        command = [program, "server", "-s3", f"-s3.port={port}", f"-s3.config={self.folder}/s3.json"]
        self._start("s3", [*command, *ports, *quiet, *small], port)
        endpoint = self.environment["AWS_ENDPOINT_URL"]
        self.s3 = fsspec.filesystem(
            "s3", key="risk", secret=SECRETS["s3"], endpoint_url=endpoint, use_listings_cache=False
        )
        self.s3.mkdir("risk")

    def _start(self, name, command, port=None, settings=None):
        (folder := self.folder / name).mkdir(exist_ok=True)
        log = self._stack.enter_context((self.folder / f"{name}.log").open("a"))
        options = {"cwd": folder, "env": self.environment | (settings or {}), "stdout": log, "stderr": log}
        return self._stack.enter_context(running(command, port, **options))


@contextmanager
def team_servers(folder):
    with ExitStack() as stack:
        yield Team(folder, stack)
