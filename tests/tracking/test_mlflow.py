"""What MLflow itself does, and what users do to it: pages, limits, lost answers and tidying up."""

import shutil
from functools import partialmethod
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

import creditglm
from creditglm.registry.history import Event
from creditglm.registry.record import ApprovalRecord
from support import book, cli, edit, history, make_champion, mlflow_gc, store_of, write_study


def test_searches_follow_every_page(trained, monkeypatch):
    monkeypatch.setattr(MlflowClient, "search_runs", partialmethod(MlflowClient.search_runs, max_results=1))
    assert len(store_of(trained).runs("attributes.status = 'FINISHED'")) == 4


def test_a_write_whose_answer_is_lost_counts_once(live, monkeypatch):
    cli("register", live, "small-logit")
    log_param = MlflowClient.log_param

    def written_but_unanswered(*arguments, **options):
        log_param(*arguments, **options)
        raise MlflowException("timed out")

    monkeypatch.setattr(MlflowClient, "log_param", written_but_unanswered)
    cli("reject", live, 2, "--by", "validator", "--reason", "second thoughts")
    assert [event["action"] for event in history(live)["events"]].count("rejected") == 1


def test_a_lost_race_is_noticed_under_asynchronous_logging(trained, monkeypatch):
    monkeypatch.setenv("MLFLOW_ENABLE_ASYNC_LOGGING", "true")
    ledger = ApprovalRecord(store_of(trained))

    def decide(seen):
        if len(seen.events) == 1:  # another machine writes meanwhile
            ledger.append(lambda _: Event(action="rejected", version=1, model_sha256="", by="quicker"))
        return Event(action="rejected", version=1, model_sha256="", by="slower")

    ledger.append(decide)
    assert [event.by for event in ledger.history().events] == ["modeller", "quicker", "slower"]


def test_a_long_formula_fits_postgres(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres)
    monkeypatch.chdir(tmp_path)
    study = write_study(tmp_path, formulas={"long": "default ~ rate" + " + age" * 1200})
    assert creditglm.run(study).registered_version == 1


def test_versions_outlive_their_runs(live):
    store, before = store_of(live), creditglm.load(live).predict(book())
    for run in store.runs(""):
        store.client.delete_run(run.info.run_id)
    mlflow_gc(store.uri)

    assert creditglm.load(live).predict(book()).equals(before)
    assert not list(live.parent.glob(".creditglm/artifacts/book/*/artifacts/*"))
    assert "on version 1" in cli("report", live, "--version", 1, "-o", live.with_name("report.html"))
    assert "have been deleted" in cli("show", live, "--version", 1, code=1)
    edit(live, formulas={"small": "default ~ rate + age + grade + income"})
    assert creditglm.run(live).failed_gates == []


def test_a_champion_that_is_lost_can_be_replaced(live):
    for folder in list(live.parent.glob(".creditglm/artifacts/*/*/artifacts")):
        shutil.rmtree(folder)
    with pytest.raises(creditglm.CreditGLMError, match=r"Version 1 of book has lost its model\.json"):
        creditglm.load(live)
    assert creditglm.run(live).failed_gates == ["champion"]
    make_champion(live, 2)
    assert creditglm.load(live).version == 2


def test_a_workspace_and_its_copy_keep_apart_in_one_process(trained, tmp_path):
    copy = shutil.copytree(trained.parent, tmp_path / "copy") / trained.name
    creditglm.load(trained, 1)
    cli("register", copy, "small-logit")
    assert [len(list(one.parent.rglob("version-2"))) for one in (trained, copy)] == [0, 1]


def test_a_deleted_record_says_how_to_save_it(trained):
    ledger = ApprovalRecord(store_of(trained))
    ledger.store.client.delete_run(ledger.opened())
    assert "Restore it there" in cli("approve", trained, 1, "--by", "validator", "--reason", "reviewed", code=1)


def test_deleting_the_registered_model_does_not_quietly_start_a_new_record(live):
    store = store_of(live)
    record_id = ApprovalRecord(store).opened()
    store.client.delete_registered_model("book")
    assert f"delete the run {record_id}" in cli("history", live, code=1)
    store.client.delete_run(record_id)
    assert creditglm.run(live).registered_version == 1


def test_a_copy_that_was_cut_short_does_not_count(trained, monkeypatch):
    def cut_short(repository, folder):
        next(Path(folder).rglob("model.json")).write_text("{")
        log_artifacts(repository, folder)
        raise OSError("the disk is full")

    log_artifacts = LocalArtifactRepository.log_artifacts
    with monkeypatch.context() as patched:
        patched.setattr(LocalArtifactRepository, "log_artifacts", cut_short)
        cli("register", trained, "small-logit", code=1)
    cli("register", trained, "small-logit")
    assert creditglm.load(trained, 2).record.formula == "default ~ rate"
