"""The daemon, both web pages in a browser, and the scoring server."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import dagster as dg
import pandas as pd
import psutil
import pytest
import requests

import creditglm
import habits
from services import CREDITGLM, browser_page, free_port, listens, running, stop, wait_for
from support import ROOT, book, cli, edit, history, lender, make_champion, store_of, write_study

pytestmark = pytest.mark.processes


def bare():
    """As if the environment were not activated."""
    return os.environ | {"PATH": "/usr/bin:/bin"}


def ui(*studies):
    ports = ["--dagster-port", free_port(), "--mlflow-port", free_port()]
    return running([*CREDITGLM, "ui", *studies, *ports], stdout=subprocess.PIPE, text=True, env=bare())


def successes(study):
    with dg.DagsterInstance.from_config(str(study.parent / ".creditglm" / "dagster")) as instance:
        runs = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS]))
    return [run.tags.get("creditglm/by") for run in runs]


def test_the_schedule_and_the_sensor_bring_a_challenger_and_the_champion_stays(live):
    edit(live, schedule="* * * * *")
    (broken := live.with_name("broken.yaml")).write_text("name: [")
    with ui(live, broken) as process:
        assert [process.stdout.readline().split()[0] for _ in range(2)] == ["Dagster:", "MLflow:"]
        family = process.children(recursive=True)
        addresses = {link.laddr.ip for one in family for link in one.net_connections() if link.status == "LISTEN"}
        assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        wait_for(lambda: "the schedule" in successes(live), 240, pause=2)
        assert len(history(live)["versions"]) == 1
        stop(process)
        assert process.returncode == 0
        assert not [one for one in family if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]

    edit(live, schedule=None)
    book(3500).assign(loan_id=[f"L{n:05d}" for n in range(3500)]).to_csv(live.with_name("loans.csv"), index=False)
    with ui(live):
        wait_for(lambda: "the sensor" in successes(live), 240, pause=2)
    assert [version["status"] for version in history(live)["versions"]] == ["champion", "awaiting approval"]


def test_an_edit_is_taken_up_and_a_run_that_cannot_even_load_is_reported(live, webhook):
    edit(live, webhook_env="HOOK")
    with ui(live) as process:
        assert [process.stdout.readline().split()[0] for _ in range(2)] == ["Dagster:", "MLflow:"]
        edit(live, schedule="* * * * *", formulas={"new": "default ~ rate + income"})
        wait_for(lambda: webhook, 240)
        assert "Version 2 (new-logit) awaits approval" in webhook[0]["text"]
        edit(live, link="logit")
        wait_for(lambda: len(webhook) > 1, 240)
    assert webhook[1]["event"] == "run_failed"
    assert "failed on its study file" in webhook[1]["text"]


def test_in_a_browser(live):
    with ui(live) as process, browser_page() as page:
        dagster, mlflow = (process.stdout.readline().split()[1] for _ in range(2))
        page.goto(f"{dagster}/locations/moved here-study/jobs/train_book")
        page.get_by_text("validated_data").first.wait_for()
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_text("Launched run").wait_for()
        wait_for(lambda: len(successes(live)) >= 2, 180, pause=2)

        page.goto(mlflow)
        page.get_by_role("link", name="version 1, full-logit").first.wait_for()
        page.get_by_role("columnheader", name="oof_auc").first.wait_for(state="attached")
        page.locator('[col-id="attributes.`Models`"]').get_by_text("version 1").wait_for()
        variants = [one["mlflow_run_id"] for one in creditglm.run(live).variants]
        root, experiment = mlflow.split("/#")[0], mlflow.split("/experiments/")[1].split("/")[0]
        page.goto(f"{root}/#/compare-runs?runs={json.dumps(variants)}&experiments={json.dumps([experiment])}")
        for text in ("full-logit", "small-logit", "default ~ rate", "aic"):
            page.get_by_text(text, exact=True).first.wait_for(state="attached")

        page.goto(f"{root}/#/models/book/versions/1")
        page.get_by_text("@ champion").first.wait_for()
        assert "approved by validator" in page.inner_text("body")
        page.goto(f"{root}/{page.get_by_role('link', name='The report on version 1').get_attribute('href')}")
        page.frame_locator("iframe").first.get_by_text("model validation report").wait_for()


def test_in_a_browser_an_alias_is_moved_back_and_one_asset_is_materialized(live):
    cli("register", live, "small-logit")
    with ui(live) as process, browser_page() as page:
        dagster, mlflow = (process.stdout.readline().split()[1].split("/#")[0] for _ in range(2))
        page.goto(f"{mlflow}/#/models/book/versions/2?workflowType=machine_learning")
        page.get_by_role("button", name="Edit aliases").click()
        page.get_by_role("combobox").last.fill("champion")
        page.keyboard.press("Enter")
        page.get_by_role("dialog").get_by_text("Add/Edit alias").click()
        page.get_by_role("button", name="Save aliases").click()
        client = store_of(live).client
        wait_for(lambda: "taken off again" in client.get_model_version("book", "2").description, pause=1)
        assert int(client.get_model_version_by_alias("book", "champion").version) == 1
        page.reload()
        page.get_by_text("Approve it first").first.wait_for()

        page.goto(f"{dagster}/assets/book/fit/small_logit")
        page.get_by_text("Materialize", exact=True).click()
        page.get_by_text("Launched run").wait_for()
        wait_for(lambda: len(successes(live)) == 2, 180, pause=2)


def test_rest_gives_pythons_numbers_with_blanks_and_integers(live):
    applicants = [
        {"rate": 19, "age": 20, "grade": "D"},
        {"rate": 1.9, "age": None, "grade": "A"},
        {"rate": 5, "age": 30, "grade": "Z"},
    ]
    expected, port = creditglm.load(live).score(pd.DataFrame(applicants)), free_port()
    with running([*CREDITGLM, "serve", live, "--port", port], stdout=subprocess.PIPE, text=True, env=bare()) as process:
        url = process.stdout.readline().split()[1]
        answers = [
            requests.post(url, json={"dataframe_records": rows}).json()["predictions"]
            for rows in (applicants, applicants[1:2])
        ]
        assert requests.post(url, json={"dataframe_records": [{"rate": 1}]}).status_code == 400
    expected["model_version"] = 1
    assert answers[0] == expected.astype(object).where(expected.notna(), None).to_dict("records")
    assert answers[1] == answers[0][1:2]


@pytest.mark.parametrize("server", ["ours", "mlflow's"])
def test_csv_over_rest_keeps_codes_and_words(tmp_path, server):
    loans = lender().assign(extra=lambda frame: frame["flag"].map({0: "None", 1: "some"}))
    loans.loc[:99, "extra"] = None
    creditglm.run(study := write_study(tmp_path, loans, formulas={"a": "default ~ region + extra + dti"}))
    make_champion(study)
    body, port = "region,extra,dti\n01,None,30\n02,,30.5\n", free_port()
    command = [*CREDITGLM, "serve", study]
    if server != "ours":
        source = store_of(study).client.get_model_version_by_alias("book", "champion").source
        command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", source, "--env-manager", "local"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with running([*command, "--port", port], port, env=os.environ | {"PATH": path}):
        found = requests.post(f"http://127.0.0.1:{port}/invocations", body, headers={"Content-Type": "text/csv"}).json()
    expected = creditglm.load(study).predict(
        pd.DataFrame({"region": ["01", "02"], "extra": ["None", None], "dti": [30, 30.5]})
    )
    assert [one["probability"] for one in found["predictions"]] == expected.tolist()


def test_serve_follows_the_champion_without_dropping_a_request_and_dies_whole(tmp_path):
    study, ports, seen = habits.two_versions(tmp_path), [free_port(), free_port()], []

    def version(port):
        applicant = {"dataframe_records": [{"rate": 9, "age": 30, "grade": "A"}]}
        seen.append(requests.post(f"http://127.0.0.1:{port}/invocations", json=applicant).json()["predictions"][0])
        return seen[-1]["model_version"]

    serve = [*CREDITGLM, "serve", study, "--port"]
    with running([*serve, ports[0]], ports[0]) as process, running([*serve, ports[1], "--version", 1], ports[1]):
        assert version(ports[0]) == 1
        make_champion(study, 2)
        wait_for(lambda: version(ports[0]) == 2, 15, pause=0)
        assert version(ports[1]) == 1
        cli("rollback", study)
        wait_for(lambda: version(ports[0]) == 1, 15, pause=0)
        process.kill()
        process.wait()
        assert not listens(ports[0])
    assert len({(one["model_version"], one["probability"]) for one in seen}) == 2


@pytest.mark.parametrize("took_effect", [True, False])
def test_a_proxy_that_loses_answers_leaves_no_duplicate(tmp_path, monkeypatch, took_effect):
    port, answered = free_port(), Counter()

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            kind = {"Content-Type": self.headers.get("Content-Type")}
            answered[self.path] += 1
            is_lost = self.path.endswith("/create") and (answered[self.path] % 2 or took_effect)
            if took_effect or not is_lost:
                answer = requests.request(self.command, f"http://127.0.0.1:{port}{self.path}", data=body, headers=kind)
            self.send_response(504 if is_lost else answer.status_code)
            self.end_headers()
            self.wfile.write(b"" if is_lost else answer.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward
        log_message = staticmethod(lambda *_: None)

    server = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--host=127.0.0.1", f"--port={port}"]
    settings = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running(server, port, cwd=tmp_path, env=settings), ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{proxy.server_port}")
        result = creditglm.run(study := write_study(tmp_path))
        store = store_of(study)
        assert answered["/api/2.0/mlflow/runs/create"] == (4 if took_effect else 8)
        assert [run.info.status for run in store.runs("")] == ["FINISHED"] * 3
        assert [int(one.version) for one in store.model_versions("name = 'book'")] == [result.registered_version] == [1]
        proxy.shutdown()


def test_dagsters_own_command_loads_the_example_from_the_root():
    listed = subprocess.check_output([sys.executable, "-m", "dagster", "job", "list"], cwd=ROOT, text=True)
    assert "train_german_credit" in listed


@pytest.mark.parametrize("setting", [{"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}, {"CREDITGLM_HOME": "state"}])
def test_a_relative_store_is_the_same_store_under_ui(tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(*next(iter(setting.items())))
    creditglm.run(study := write_study(tmp_path))
    with ui(study) as process:
        dagster, mlflow = (process.stdout.readline().split()[1].split("/#")[0] for _ in range(2))
        assert requests.get(f"{mlflow}/api/2.0/mlflow/model-versions/get?name=book&version=1").ok
        selector = {"repositoryLocationName": f"{tmp_path.name}-study", "repositoryName": "__repository__"}
        parameters = {"selector": selector | {"jobName": "approve_book"}}
        parameters["runConfigData"] = {"version": 1, "by": "validator", "reason": "reviewed"}
        launch = "mutation($it: ExecutionParams!) { launchRun(executionParams: $it) { __typename } }"
        requests.post(f"{dagster}/graphql", json={"query": launch, "variables": {"it": parameters}}).raise_for_status()
        wait_for(lambda: history(study)["versions"][0]["status"] == "approved", pause=1)
    assert len(list(tmp_path.rglob("mlflow.db"))) == 1
