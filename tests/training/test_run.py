"""Whole runs, through real Dagster into a real MLflow store."""

import io
import json
import os
import stat
import subprocess

import dagster as dg
import mlflow
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from PIL import Image

import creditglm
from creditglm.pipelines import build_definitions
from creditglm.tracking.metric_names import coefficient_key
from services import CREDITGLM
from support import R_CASES, book, cli, data_file, history, store_of, stored_bytes, write_study


def run(study, *options):
    return json.loads(cli("run", study, "--json", *options))


def runs_of(study):
    store = store_of(study)
    return store, {one.info.run_name.partition(",")[0]: one for one in store.client.search_runs([store.experiment_id])}


def test_the_demo_runs_from_an_empty_folder(tmp_path):
    done = subprocess.run([*CREDITGLM, "demo"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Fitting full-probit" in done.stderr
    for expected in ("small-cloglog", "The winner is", "Null deviance", "Registered german-credit version 1", "Next:"):
        assert expected in done.stdout
    assert stat.S_IMODE((tmp_path / "creditglm-demo" / ".creditglm").stat().st_mode) == 0o700


def test_mlflow_holds_rs_numbers(tmp_path):
    study = write_study(
        tmp_path,
        data=str(data_file("loans_train.csv")),
        split={"test_data": str(data_file("loans_test.csv"))},
        target={"column": "loan_status", "event": 1},
        formulas={"full": "loan_status ~ ."},
        links=None,
        cutoff=0.15,
    )
    run(study)
    store, runs = runs_of(study)
    for link in ("logit", "probit", "cloglog"):
        case, logged = R_CASES[f"loans-full-{link}"], runs[f"full-{link}"]
        metrics, test, run_id = logged.data.metrics, case["test"], logged.info.run_id
        estimates = [metrics[coefficient_key(term)] for term in case["terms"]]
        np.testing.assert_allclose(np.subtract(estimates, case["estimate"]) / case["std_error"], 0, atol=1e-4)
        table = pd.read_csv(io.BytesIO(store.artifact(run_id, "coefficients.csv")))
        np.testing.assert_allclose(table["std_error"], case["std_error"], rtol=1e-5)
        expected = {key: case[key] for key in ("null_deviance", "residual_deviance", "aic", "bic", "df_residual")}
        expected |= dict(zip(["test_auc_lower", "test_auc_upper"], test["auc_delong_95"], strict=True))
        expected |= {"test_auc": test["auc"], "test_brier": test["brier"]}
        assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=1e-6)
        for key in ("tp", "fp", "tn", "fn"):
            curve = {one.step / 100: one.value for one in store.client.get_metric_history(run_id, f"vs_cutoff/{key}")}
            counts = {line["cutoff"]: line[key] for line in test["confusion"]}
            assert counts.items() <= curve.items()
            assert metrics[f"test_{key}"] == counts[0.15]


def test_what_a_run_leaves_in_mlflow(trained):
    store, runs = runs_of(trained)
    parent, child = runs.pop("version 1"), runs["full-logit"]
    assert {one.info.status for one in (parent, *runs.values())} == {"FINISHED"}
    assert {one.data.tags["mlflow.parentRunId"] for one in runs.values()} == {parent.info.run_id}
    assert len({frozenset(key for key in one.data.metrics if "coef/" not in key) for one in runs.values()}) == 1
    assert {"formula", "link", "estimator", "split", "cutoff", "data_fingerprint"} <= set(child.data.params)
    assert parent.data.params["version/mlflow"] == mlflow.__version__
    assert Image.open(io.BytesIO(store.artifact(child.info.run_id, "roc.png"))).size == (672, 480)
    assert store.client.get_model_version_by_alias("book", "challenger").run_id == child.info.run_id
    assert "prohibited column home" in runs["unfair-logit"].data.tags["standing"]
    for private in (b"private-remark", b"L00017"):
        assert private not in stored_bytes(trained)


def test_the_inspecting_commands(trained):
    assert cli("compare", trained).splitlines()[1].endswith("winner: the best")
    text = cli("show", trained, "full-logit", "--against", "small-logit")
    for heading in (
        "Coefficients",
        "Variance inflation",
        "Likelihood-ratio",
        "marginal effects",
        "Outcomes by grade",
        "95%",
        "against small-logit",
    ):
        assert heading in text
    assert 'Did you mean "full-logit"' in cli("show", trained, "ful-logit", code=1)


def test_test_labels_change_neither_winner_nor_cutoff(tmp_path):
    test, results = book(400, seed=5), []
    study = write_study(tmp_path, split={"test_data": "test.csv"}, links=["logit", "cloglog"])
    for labels in (test["default"], 1 - test["default"]):
        test.assign(default=labels).to_csv(tmp_path / "test.csv", index=False)
        results.append(
            [(one["name"], one["metrics"]["cutoff"], one["metrics"]["test_auc"]) for one in run(study)["variants"]]
        )
    assert [one[:2] for one in results[0]] == [one[:2] for one in results[1]]
    assert results[0][0][2] == pytest.approx(1 - results[1][0][2])


def test_awkward_variants_are_recorded_and_the_others_go_on(tmp_path):
    loans = book().replace({"grade": {"B": "13.5+", "C": "a&b", "D": "a b"}})
    loans.loc[loans.index[loans["default"] == 0][:9], "grade"] = "spotless"
    loans[:300].assign(grade=["new", *loans["grade"][1:300]]).to_csv(tmp_path / "test.csv", index=False)
    formulas = {
        "levels": "default ~ rate + grade",
        "broken": "default ~ log(rate - 10)",
        "lasso": {"formula": "default ~ rate + home", "penalty": "l1"},
    }
    study = write_study(tmp_path, loans, formulas=formulas, split={"test_data": "test.csv"}, benchmark=True)
    result = run(study)
    _, runs = runs_of(study)
    assert (runs["broken-logit"].info.status, result["counts"]["test_rows_unscored"]) == ("FAILED", 1)
    assert "not a finite number" in runs["broken-logit"].data.tags["failure"]
    assert (runs["levels-logit"].data.params["estimator"], runs["lasso-logit"].data.params["estimator"]) == (
        "firth",
        "l1",
    )
    assert "gradespotless" in runs["levels-logit"].data.tags["separation"]
    assert sum(key.startswith("coef/") for key in runs["levels-logit"].data.metrics) == 6
    assert 0.6 < runs["version 1"].data.metrics["benchmark_auc"] < 1


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_recalibration_reaches_the_long_run_rate(tmp_path, link):
    loans = book(20_000)
    sample = pd.concat([loans[loans["default"] == 1], loans[loans["default"] == 0][::4]])
    result = creditglm.run(write_study(tmp_path, sample, links=[link], long_run_default_rate=loans["default"].mean()))
    assert result.models[result.winner].predict(loans).mean() == pytest.approx(loans["default"].mean(), abs=0.015)
    assert all(gate.passed for gate in result.gates)


def test_data_that_fails_is_never_fitted(tmp_path):
    study = write_study(tmp_path, expect={"age": {"max": 60}})
    assert "are above 60" in cli("run", study, code=1)
    assert {name: one.info.status for name, one in runs_of(study)[1].items()} == {"data refused": "FAILED"}

    job, instance = build_definitions([study]).resolve_job_def("train_book"), dg.DagsterInstance.ephemeral()
    failed = job.execute_in_process(instance=instance, raise_on_error=False)
    assert [check.check_name for check in failed.get_asset_check_evaluations() if not check.passed] == ["study_rules"]
    with pytest.raises(Exception, match="are above 60"):
        job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey(["book", "split"])])


def test_a_check_that_was_not_reached_does_not_pass_and_events_made_by_hand_do_no_harm(tmp_path):
    study = write_study(tmp_path, book().drop(columns="default"), monitoring={"data": "new.csv", "retrain": True})
    definitions, instance = build_definitions([study]), dg.DagsterInstance.ephemeral()
    failed = definitions.resolve_job_def("train_book").execute_in_process(instance=instance, raise_on_error=False)
    checks = failed.get_asset_check_evaluations()
    assert [check.check_name for check in checks if not check.passed] == ["columns", "target", "size"]

    for asset, sensor in (("registered_model", "new_data_book"), ("monitoring", "alert_book")):
        instance.report_runless_asset_event(dg.AssetMaterialization(["book", asset]))
        context = dg.build_sensor_context(instance, definitions=definitions)
        assert definitions.resolve_sensor_def(sensor).evaluate_tick(context).skip_message


def test_a_study_on_postgres_leaks_no_url_and_is_registered_once(tmp_path, postgres, monkeypatch, capfd):
    book().to_sql("train_me", sqlalchemy.create_engine(postgres), index=False)
    monkeypatch.setenv("LOANS", postgres)
    study = write_study(tmp_path, data={"query": "select * from train_me", "url_env": "LOANS"})
    assert [run(study)["is_new_version"] for _ in range(2)] == [True, False]
    assert len(history(study)["versions"]) == 1
    assert b"a-secret-password" not in stored_bytes(study) + capfd.readouterr().err.encode()


def test_the_definitions(tmp_path):
    good = write_study(
        tmp_path / "a", schedule="0 3 * * 1", timezone="Europe/Berlin", monitoring={"data": "new.csv", "retrain": True}
    )
    other, broken = write_study(tmp_path / "b", name="cards"), write_study(tmp_path / "c", name="c", schedule="weekly")
    definitions = build_definitions([good, broken, other])
    keys = {key.to_user_string() for key in definitions.resolve_all_asset_keys()}
    stages = "raw_data validated_data outcomes split encoding fit/small_logit fit/full_logit"
    stages += " evaluation comparison registered_model"
    assert keys == {f"{name}/{stage}" for name in ("book", "cards") for stage in stages.split()} | {"book/monitoring"}
    assert {job.name for job in definitions.jobs} >= {"train_book", "approve_book", "promote_book", "monitor_book"}
    weekly = definitions.resolve_schedule_def("retrain_book")
    assert (weekly.cron_schedule, weekly.execution_timezone) == ("0 3 * * 1", "Europe/Berlin")
    assert {one.default_status.name for one in (*definitions.schedules, *definitions.sensors)} == {"RUNNING"}


def test_the_sensor_waits_for_a_file_to_stop_growing(tmp_path):
    definitions = build_definitions([write_study(tmp_path)])
    context = dg.build_sensor_context(dg.DagsterInstance.ephemeral(), definitions=definitions)

    def requests(after_writing=""):
        if after_writing:
            with (tmp_path / "loans.csv").open("a") as file:
                file.write(after_writing)
        return isinstance(definitions.resolve_sensor_def("new_data_book")(context), dg.RunRequest)

    assert [requests(), requests(), requests("30,1"), requests(",5,A,own,0\n"), requests()] == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", "dagster great_expectations mlflow numpy pandas"),
        ("history {}", "dagster great_expectations matplotlib"),
        ("score {} loans.csv --version 1 -o out.csv", "dagster great_expectations matplotlib"),
    ],
)
def test_commands_import_only_what_they_use(trained, arguments, unwanted):
    command = [*CREDITGLM, *arguments.format(trained.name).split()]
    done = subprocess.run(
        command,
        cwd=trained.parent,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(unwanted.split())


def test_telemetry_is_off_and_the_root_settings_are_the_workspaces():
    from mlflow.telemetry.utils import is_telemetry_disabled

    from creditglm.pipelines.instance import SETTINGS
    from support import ROOT

    assert is_telemetry_disabled()
    assert (os.environ["MLFLOW_DISABLE_TELEMETRY"], os.environ["GX_ANALYTICS_ENABLED"]) == ("true", "false")
    assert (ROOT / "dagster.yaml").read_text().endswith(SETTINGS)
