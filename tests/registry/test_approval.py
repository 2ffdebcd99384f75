"""Only a version that passed its gates and that a person approved becomes the champion."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

import creditglm
from creditglm.notices import notify
from creditglm.pipelines import build_definitions
from creditglm.study.loading import load_study
from support import book, cli, edit, history, make_champion, store_of, write_study

WHY = ("--by", "validator", "--reason", "reviewed")


def test_the_way_to_champion_and_back_is_on_record(trained):
    assert "no champion yet" in cli("score", trained, "loans.csv", "-o", trained.with_name("x.csv"), code=1)
    assert "awaiting approval" in cli("promote", trained, 1, code=1)
    assert "cannot approve it" in cli("approve", trained, 1, "--by", " Modeller", "--reason", "mine", code=1)
    make_champion(trained)
    assert "no earlier champion" in cli("rollback", trained, code=1)
    assert "is the champion" in cli("reject", trained, 1, *WHY, code=1)

    edit(trained, formulas={"more": "default ~ rate + age + grade + income"})
    assert creditglm.run(trained).registered_version == 2
    assert creditglm.load(trained).version == 1
    make_champion(trained, 2)
    assert creditglm.load(trained).version == 2
    cli("rollback", trained, "--reason", "complaints")

    record = history(trained)
    steps = [
        ("registered", 1),
        ("approved", 1),
        ("promoted", 1),
        ("registered", 2),
        ("approved", 2),
        ("promoted", 2),
        ("rolled back", 1),
    ]
    assert [(event["action"], event["version"]) for event in record["events"]] == steps
    assert all(record["events"][1][key] for key in ("by", "system_user", "time", "reason", "model_sha256"))
    champion = store_of(trained).client.get_model_version_by_alias("book", "champion")
    assert (int(champion.version), record["champion"], champion.tags["status"]) == (1, 1, "champion")
    assert champion.tags["approval"].startswith("approved by validator")


def test_a_rejected_version_cannot_be_promoted(trained):
    cli("approve", trained, 1, *WHY)
    cli("reject", trained, 1, *WHY)
    assert "is rejected" in cli("promote", trained, 1, code=1)


def test_a_study_may_allow_self_approval(trained):
    edit(trained, allow_self_approval=True)
    assert "is approved" in cli("approve", trained, 1, "--by", "modeller", "--reason", "alone here")


def test_a_prohibited_column_is_never_waived(trained):
    assert "prohibited_columns FAILED: uses home" in cli("register", trained, "unfair-logit")
    assert "cannot be waived" in cli("approve", trained, 2, *WHY, "--waive", "prohibited_columns", code=1)
    edit(trained, prohibited=["Age"])
    assert "uses age" in cli("approve", trained, 1, *WHY, code=1)


def test_a_failed_gate_is_waived_only_by_name(tmp_path):
    study = write_study(tmp_path, gates={"min_auc": 0.95, "signs": {"rate": "-"}})
    creditglm.run(study)
    assert "--waive auc --waive signs" in cli("approve", study, 1, *WHY, "--waive", "auc", code=1)
    assert "did not fail" in cli("approve", study, 1, *WHY, "--waive", "calibration", code=1)
    make_champion(study)
    assert history(study)["events"][1]["waived"] == ["auc", "signs"]


def test_bad_calibration_and_chance_fail_their_gates(tmp_path):
    book(1500, seed=3).assign(default=lambda frame: frame.index % 10 < 7).to_csv(tmp_path / "test.csv", index=False)
    gates = creditglm.run(write_study(tmp_path, split={"test_data": "test.csv"})).gates
    assert [gate.name for gate in gates if not gate.passed] == ["auc", "calibration", "groups"]


def test_the_champion_gate_is_redone_when_the_champion_has_changed(trained):
    edit(trained, formulas={"weak": "default ~ grade"})
    creditglm.run(trained)
    cli("approve", trained, 2, *WHY)
    make_champion(trained)
    assert "champion FAILED: AUC" in cli("promote", trained, 2, code=1)
    assert [history(trained)["champion"], history(trained)["events"][-1]["action"]] == [1, "gates redone"]


def test_the_champion_is_judged_only_on_rows_it_never_trained_on(live):
    edit(live, split={"seed": 7}, formulas={"small": "default ~ rate"})
    result = creditglm.run(live)
    [gate] = [gate for gate in result.gates if gate.name == "champion"]
    rows = int(gate.figure.split(" on ")[1].split()[0])
    assert 0.2 < rows / result.counts["test_rows"] < 0.4
    assert "decided differently" in store_of(live).artifact(result.mlflow_run_id, "report.html").decode()


def test_an_altered_file_is_refused(live):
    for file in live.parent.rglob("model.json"):
        file.write_text(file.read_text().replace('"odds_factor": 1.0', '"odds_factor": 0.5'))
    assert "has been altered" in cli("score", live, live.with_name("loans.csv"), "-o", live.with_name("x.csv"), code=1)


def test_a_half_made_version_cannot_be_approved(trained):
    client = store_of(trained).client
    client.create_model_version("book", client.get_model_version("book", "1").source)
    assert "no fully registered version 2" in cli("approve", trained, 2, *WHY, code=1)


def test_approve_and_promote_are_dagster_jobs(trained):
    jobs = build_definitions([trained]).resolve_job_def
    jobs("approve_book").execute_in_process({"version": 1, "by": "validator", "reason": "reviewed"})
    jobs("promote_book").execute_in_process({"version": 1, "by": "engineer"})
    assert history(trained)["champion"] == 1


def test_the_webhook_hears_of_a_challenger_and_of_each_failure(tmp_path, webhook):
    study = write_study(tmp_path, webhook_env="HOOK")
    cli("run", study)
    pd.read_csv(tmp_path / "loans.csv").assign(default=0).to_csv(tmp_path / "loans.csv", index=False)
    cli("run", study, code=1)
    cli("monitor", study, "new.csv", code=1)
    assert [notice["event"] for notice in webhook] == ["challenger_waiting", "run_failed", "run_failed"]
    assert webhook[1]["text"] == "book: A training run failed on its data. Its log has the details."


@pytest.fixture
def second_champion(live):
    cli("register", live, "small-logit")
    make_champion(live, 2)
    return live


def test_a_version_that_was_deleted_in_mlflow_is_refused_before_anything_is_recorded(second_champion):
    store_of(second_champion).client.delete_model_version("book", "1")
    before = history(second_champion)
    for command in (["rollback"], ["promote", 1]):
        assert "nothing has changed" in cli(command[0], second_champion, *command[1:], code=1)
    assert (history(second_champion), creditglm.load(second_champion).version) == (before, 2)


@pytest.mark.parametrize("step", ["point_champion_alias", "show_in_mlflow", "note_the_move_done"])
def test_a_rollback_that_is_cut_short_and_repeated_goes_back_once(second_champion, step):
    study = second_champion
    edit(study, formulas={"third": "default ~ rate + age + grade + income"})
    creditglm.run(study)
    make_champion(study, 3)
    with mock.patch(f"creditglm.registry.approval.{step}", side_effect=SystemExit(9)):
        cli("rollback", study, code=9)
    assert creditglm.load(study).version == 2
    assert "Version 2 is the champion" in cli("rollback", study)
    client = store_of(study).client
    assert int(client.get_model_version_by_alias("book", "champion").version) == 2
    assert client.get_model_version("book", "3").tags["status"] == "approved"
    assert "Version 1 is the champion" in cli("rollback", study)


def test_once_it_is_on_record_a_failing_mirror_does_not_fail_the_command(second_champion):
    with mock.patch("mlflow.MlflowClient.set_registered_model_alias", side_effect=MlflowException("away")):
        cli("rollback", second_champion)
    assert creditglm.load(second_champion).version == 1


@pytest.mark.parametrize(("status", "arrived"), [(200, True), (204, True), (301, False), (308, False), (500, False)])
def test_only_a_success_counts_as_delivered(tmp_path, monkeypatch, status, arrived):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request).start()
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/")
        assert notify(load_study(write_study(tmp_path, webhook_env="HOOK")), "run_failed", "text") == arrived
