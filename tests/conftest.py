import gc
import json
import os
import shutil
import sqlite3
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest import mock

import pytest
import sqlalchemy

import creditglm
from creditglm import workers
from creditglm.data import repeats, sides
from creditglm.data.tables import parted
from creditglm.pipelines import running
from creditglm.pipelines.instance import dagster_home
from creditglm.report.canvas import Canvas
from creditglm.store import embedded
from creditglm.threads import single_threaded_blas
from creditglm.workspace import Workspace
from services import mariadb_server, postgres_server
from support import book, lender, make_champion, write_study


@pytest.fixture(scope="session", autouse=True)
def _as_quick_as_a_command():
    """The workers have a core each, and the stack's modules are no garbage."""
    gc.freeze()
    gc.set_threshold(50_000)
    with single_threaded_blas():
        yield


@pytest.fixture(autouse=True)
def _own_workspaces(monkeypatch):
    for name in ("CREDITGLM_HOME", "DAGSTER_HOME", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def _databases_from_a_template(tmp_path_factory):
    """The migrations take over a second for each workspace. Commands in their own processes still run them."""
    create, template = embedded._create, tmp_path_factory.mktemp("template") / "mlflow.db"

    def copied(database, artifact_root):
        if not template.exists():
            create(template, template.with_name("artifacts").as_uri())
        shutil.copy(template, database)

    def home_copied(workspace):
        if not (os.environ.get("DAGSTER_HOME") or workspace.is_read_only):
            with workspace.lock("dagster"):  # a command's warm-up process makes it too
                if not (home := workspace.created() / "dagster").exists():
                    shutil.copytree(dagster_home(Workspace(template.parent)), home)
        return dagster_home(workspace)

    with mock.patch.object(embedded, "_create", copied), mock.patch.object(running, "dagster_home", home_copied):
        yield


@pytest.fixture(scope="session", autouse=True)
def _sqlite_waits_for_no_disk():
    """Only a power cut could tell. Commands in their own processes still wait."""

    @sqlalchemy.event.listens_for(sqlalchemy.Pool, "connect")
    def without_waiting(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(scope="session", autouse=True)
def _pages_share_a_canvas(tmp_path_factory):
    """To import matplotlib anew is half the work of a small run. Commands in their own processes still do that."""
    canvas, file, drawn, lock = Canvas(), tmp_path_factory.mktemp("charts") / "chart.png", {}, threading.Lock()

    def picture(chart):
        with lock:
            if (key := repr(chart)) not in drawn:
                canvas.save(chart, file)
                drawn[key] = file.read_bytes()
        return drawn[key]

    @contextmanager
    def drawing():
        ordered = []
        yield SimpleNamespace(
            order=ordered.extend,
            pictures=lambda charts: {name: picture(ordered[ordered.index(one)]) for name, one in charts.items()},
        )

    with (
        mock.patch("creditglm.assets.comparison.drawing", drawing),
        mock.patch("creditglm.report.page.drawing", drawing),
        mock.patch("creditglm.monitoring.page.drawing", drawing),
    ):
        yield


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield f"{url}/postgres"


@pytest.fixture(scope="session")
def mariadb():
    with mariadb_server() as url:
        yield url


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    loans = book(3000).assign(loan_id=lambda frame: [f"L{n:05d}" for n in frame.index], notes="private-remark")
    loans.loc[::50, "age"] = None
    keys = {"id": "loan_id", "prohibited": ["home"], "reasons": {"rate": "The rate is high"}, "points": {}}
    formulas = {"small": "default ~ rate", "full": "default ~ rate + age + grade", "unfair": "default ~ rate + home"}
    study = write_study(tmp_path_factory.mktemp("trained"), loans, formulas=formulas, **keys)
    creditglm.run(study, by="modeller")
    return study


@pytest.fixture
def trained(_trained, tmp_path):
    """A study whose version 1 awaits approval. It is a copy, so each use also shows that a workspace can move."""
    return shutil.copytree(_trained.parent, tmp_path / "moved here") / _trained.name


@pytest.fixture(scope="session")
def _lending(tmp_path_factory):
    loans = lender()
    loans.loc[0, "income"] = 7_654_321  # one mistyped, which must not widen the range
    formulas = {"full": "default ~ income + years + dti + flag + region"}
    loans.to_csv((folder := tmp_path_factory.mktemp("lending")) / "loans.csv", index=False)
    lender(400, seed=1).to_csv(folder / "test.csv", index=False)
    study = write_study(folder, data="loans.csv", formulas=formulas, id="loan_id", split={"test_data": "test.csv"})
    creditglm.run(study)
    return study


@pytest.fixture
def lending(_lending, tmp_path):
    """A study on `lender()` that has a version 1."""
    return shutil.copytree(_lending.parent, tmp_path / "lending") / _lending.name


@pytest.fixture
def live(trained):
    """The same, with version 1 as the champion."""
    make_champion(trained)
    return trained


@pytest.fixture
def webhook(monkeypatch):
    """The notices that reach the URL in HOOK. The first is refused, which must fail nothing."""
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200 if len(heard) > 1 else 500)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/secret-token")
        yield heard
        server.shutdown()


@pytest.fixture
def in_parts(monkeypatch):
    """Make any table of over 100 rows a large one, of which most parts wait on disk."""

    def set_sizes(rows, sample=10**6):
        monkeypatch.setattr(parted, "MOST_ROWS_OF_ONE_PART", 100)
        monkeypatch.setattr(parted, "PART_ROWS", rows)
        monkeypatch.setattr(sides, "SAMPLE_ROWS", sample)
        monkeypatch.setattr(repeats, "ROWS_AT_A_TIME", 3 * rows)
        monkeypatch.setattr(workers, "MOST_BYTES_IN_MEMORY", 100_000)

    return set_sizes
