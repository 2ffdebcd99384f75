"""The same studies on PostgreSQL, S3, an MLflow server with authentication, and two Dask workers."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

import creditglm
import habits
from services import wait_for
from support import book, write_study
from team import SECRETS, team_servers

pytestmark = pytest.mark.cluster
LARGE = 1_600_000  # rows; a smaller table is one part, and never leaves its process
WHY = ("--by", "validator", "--reason", "reviewed")


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with team_servers(tmp_path_factory.mktemp("team")) as servers:
        yield servers


def finished(process, code=0):
    output, errors = process.communicate(timeout=400)
    assert process.returncode == code, errors
    assert not any(secret in output + errors for secret in SECRETS.values())
    assert "Traceback" not in errors
    return errors if code else output


def rows(team, database, query):
    with sqlalchemy.create_engine(f"{team.database}/{database}", poolclass=sqlalchemy.NullPool).connect() as connection:
        return connection.execute(sqlalchemy.text(query)).all()


def mlflow_runs(team, name):
    return rows(
        team,
        "mlflow",
        f"select r.name, status from runs r join experiments e using (experiment_id) where e.name = '{name}'",
    )


def has_started(team, step):
    return rows(
        team, "dagster", f"select 1 from event_logs where step_key like '{step}' and dagster_event_type = 'STEP_START'"
    )


def study_in(folder, name, size=3000, **keys):
    loans = book(size).assign(loan_id=range(size), made=pd.Timestamp("2024-01-01"))
    keys = {"id": "loan_id", "date": "made", "expect": {"age": {"max": 68, "on_fail": "drop"}}} | keys
    return write_study(folder, loans, name=name, links=["logit", "probit"], **keys)


def assert_equals_embedded_run(output, study):
    result, embedded = json.loads(output), creditglm.run(study)
    assert (result["winner"], result["registered_version"]) == (embedded.winner, 1)
    for variant in result["variants"]:
        found = [line["estimate"] for line in variant["coefficients"]]
        np.testing.assert_allclose(found, embedded.models[variant["name"]].params, rtol=1e-6, atol=1e-7)
        assert variant["metrics"]["cutoff"] == embedded.models[variant["name"]].record.cutoff
    return embedded.models[embedded.winner]


def test_from_a_cluster_run_to_scores_in_another_workspace(team, tmp_path):
    study, elsewhere = study_in(tmp_path / "first", "whole"), tmp_path / "second"
    model = assert_equals_embedded_run(finished(team.command(study.parent, "run", study, "--json")), study)
    assert not team.s3.du("risk/creditglm/runs")
    assert (
        len(pd.read_csv(io.BytesIO(team.s3.cat("risk/creditglm/quarantine/whole.csv"))))
        == (book(3000)["age"] > 68).sum()
    )
    assert any(path.endswith("model.json") for path in team.s3.find("risk/mlflow"))

    elsewhere.mkdir()
    shutil.copy(study, elsewhere)
    finished(team.command(elsewhere, "approve", study.name, 1, *WHY))
    finished(team.command(elsewhere, "promote", study.name, 1))
    applicants = book(900, seed=4).sort_values("grade").query("age <= 68")
    applicants.to_parquet("risk/applicants", partition_cols=["grade"], filesystem=team.s3, index=False)
    assert f"{len(applicants)} rows" in finished(
        team.command(elsewhere, "score", study.name, "s3://risk/applicants", "-o", "s3://risk/scored")
    )
    assert len(team.s3.find("risk/scored")) == 5
    np.testing.assert_allclose(
        pd.read_parquet("risk/scored", filesystem=team.s3)["probability"], model.predict(applicants)
    )

    assert "store failed" in finished(
        team.command(elsewhere, "history", study.name, MLFLOW_TRACKING_PASSWORD="not it"), code=1
    )
    stored = rows(team, "dagster", "select event from event_logs union all select run_body from runs")
    stored += rows(team, "mlflow", "select value from tags union all select value from params")
    assert not any(secret in str(stored) for secret in SECRETS.values())


def test_two_runs_of_one_job_keep_their_own_data_and_promotions_can_race(team, tmp_path):
    studies = [
        study_in(tmp_path / str(size), "race", size, formulas={"full": "default ~ rate + grade"})
        for size in (2000, 2500)
    ]
    results = [json.loads(finished(run)) for run in [team.command(one.parent, "run", one, "--json") for one in studies]]
    assert [result["counts"]["rows_read"] for result in results] == [2000, 2500]

    versions = [result["registered_version"] for result in results]
    for verb, options in (("approve", WHY), ("promote", ())):
        racing = [
            team.command(one.parent, verb, one, version, *options)
            for one, version in zip(studies, versions, strict=True)
        ]
        for process in racing:
            finished(process)
    record = json.loads(finished(team.command(tmp_path, "history", studies[0], "--json")))
    promoted = [event["version"] for event in record["events"] if event["action"] == "promoted"]
    assert sorted(promoted) == [1, 2]
    assert rows(
        team, "mlflow", "select version from registered_model_aliases where name = 'race' and alias = 'champion'"
    ) == [(promoted[-1],)]


@pytest.mark.parametrize("habit", habits.ALL, ids=lambda habit: habit.__name__)
def test_habits_in_the_shared_mlflow(team, tmp_path, monkeypatch, habit):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, team.environment[name])
    habit(habits.two_versions(tmp_path, habit.__name__[:50]))


def test_data_that_fails_gives_its_one_message(team, tmp_path):
    study = study_in(tmp_path, "refused", expect={"age": {"max": 30}})
    assert "rows are above 30" in finished(team.command(tmp_path, "run", study), code=1)
    [(name, status)] = mlflow_runs(team, "refused")
    assert (name.startswith("data refused, "), status) == (True, "FAILED")


def kill_workers(workers):
    for worker in workers:  # its nanny starts another
        for process in worker.children(recursive=True):
            if "resource_tracker" not in " ".join(process.cmdline()):
                process.kill()


def large_study(folder, name, data):
    formulas = {"full": "default ~ rate + age + grade + home", "smooth": "default ~ s(rate) + s(grade)"}
    rule = {"age": {"max": 68, "on_fail": "drop"}}
    return write_study(folder, data=data, name=name, formulas=formulas, links=["logit", "probit"], expect=rule)


def test_a_worker_that_is_killed_in_a_pass_changes_no_number(team, tmp_path):
    from distributed import Client

    def stop_in_a_pass(marker):
        import itertools
        import os

        from creditglm.solver import likelihood

        table_of, calls = likelihood.table_of, itertools.count()

        def stopping(*arguments):
            if next(calls) == 40:
                os.close(os.open(marker, os.O_CREAT))
                os.kill(os.getpid(), 9)
            return table_of(*arguments)

        likelihood.table_of = stopping

    book(LARGE).to_parquet("risk/large.parquet", filesystem=team.s3, row_group_size=200_000)
    book(LARGE).to_parquet(tmp_path / "large.parquet")
    study = large_study(tmp_path / "cluster", "killed", "s3://risk/large.parquet")
    with Client(team.environment["CREDITGLM_DASK_SCHEDULER"]) as client:
        client.wait_for_workers(2)
        client.run(stop_in_a_pass, str(tmp_path / "killed"), workers=list(client.nthreads())[:1])
        output = finished(team.command(study.parent, "run", study, "--json"))
    assert (tmp_path / "killed").exists()
    assert_equals_embedded_run(output, large_study(tmp_path / "embedded", "killed", "../large.parquet"))


def test_rows_that_only_this_machine_has_outlast_all_workers_and_a_short_outage(team, tmp_path):
    book(LARGE).to_csv(tmp_path / "loans.csv", index=False)
    study = large_study(tmp_path, "faults", "loans.csv")
    run = team.command(tmp_path, "run", study, "--json")
    wait_for(lambda: has_started(team, "faults__fit%"))
    assert any("/parts/" in path for path in team.s3.find("risk/creditglm/runs"))
    kill_workers(team.workers)
    wait_for(lambda: len(mlflow_runs(team, "faults")) > 1)
    team.stop_mlflow()
    team.start_mlflow()
    assert_equals_embedded_run(finished(run), study)
    assert [status for _, status in mlflow_runs(team, "faults")] == ["FINISHED"] * 5
    assert rows(team, "mlflow", "select version from model_versions where name = 'faults'") == [(1,)]
    assert not team.s3.du("risk/creditglm/runs")


def test_a_file_that_has_changed_by_the_time_a_worker_is_lost_is_refused(team, tmp_path):
    book(LARGE).to_parquet(tmp_path / "loans.parquet", row_group_size=200_000)
    run = team.command(tmp_path, "run", large_study(tmp_path, "changed", "loans.parquet"))
    wait_for(lambda: has_started(team, "changed__split"))
    book(LARGE // 2, seed=1).to_parquet(tmp_path / "loans.parquet")
    kill_workers(team.workers)
    assert "loans.parquet changed while this run was reading it" in finished(run, code=1)


def test_a_long_outage_fails_clearly_and_is_resumed(team, tmp_path):
    study = study_in(tmp_path, "outage")
    team.stop_mlflow()
    failed = team.command(tmp_path, "run", study, MLFLOW_HTTP_REQUEST_MAX_RETRIES="1")  # so a few seconds are long
    assert "The MLflow store failed" in finished(failed, code=1)
    team.start_mlflow()
    resumed = team.command(tmp_path, "run", study, "--json", "--resume")
    output, progress = resumed.communicate(timeout=400)
    assert "Fitting" not in progress
    assert_equals_embedded_run(output, study)
    assert len(has_started(team, "outage__fit%")) == 4
    assert "nothing to resume" in finished(team.command(tmp_path, "run", study, "--resume"), code=1)


def test_one_asset_of_the_job_can_be_made_alone(team, tmp_path, monkeypatch):
    import dagster as dg

    from creditglm.pipelines import build_definitions

    monkeypatch.setenv("CREDITGLM_DASK_SCHEDULER", team.environment["CREDITGLM_DASK_SCHEDULER"])
    monkeypatch.setenv("CREDITGLM_STORAGE", str(tmp_path / "storage"))
    job = build_definitions([study_in(tmp_path, "alone")]).resolve_job_def("train_alone")
    assert job.execute_in_process(asset_selection=[dg.AssetKey(["alone", "evaluation"])]).success
