"""Periods, their partitions in Dagster, and the backtest, on a simulated year with planted faults."""

import json
import re
import shutil

import dagster as dg
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import creditglm
from creditglm.monitoring.backtest import Backtest
from creditglm.monitoring.lights import lights_of
from creditglm.monitoring.recording import PeriodLog
from creditglm.pipelines import build_definitions
from services import browser_page
from support import book, cli, edit, make_champion, store_of, stored_bytes, write_study

MONTHS = [f"2024-{month:02d}" for month in range(1, 7)]


def month_of(period, rows=1500, seed=0):
    rng = np.random.default_rng([seed, int(period.replace("-", ""))])
    loans = book(rows, int(rng.integers(1, 2**30)))
    return loans.assign(
        loan_id=[f"secret-{period}-{number}" for number in range(rows)],
        made=pd.Timestamp(period) + pd.to_timedelta(rng.integers(0, 28, rows), unit="D"),
        sex=rng.choice(["f", "m", "<i>x"], rows, p=[0.498, 0.498, 0.004]),
    )


def planted_year():
    """Rates drift in February, defaults rise in April, and in May age tells the sex."""
    months = {period: month_of(period) for period in MONTHS}
    february, april, may = (months[f"2024-0{month}"] for month in (2, 4, 5))
    months["2024-02"] = february[(february["rate"] > 10) | (february.index % 4 == 0)]
    april["default"] |= april.index % 5 == 0
    may["sex"] = np.where((may["age"] > 44) ^ (may.index % 10 == 0), "m", "f")
    return pd.concat(months.values(), ignore_index=True)


@pytest.fixture(scope="module")
def _in_use(tmp_path_factory):
    keys = {"id": "loan_id", "date": "made", "prohibited": "sex", "points": {}, "monitoring": {"data": "year.csv"}}
    formulas = {"a": "default ~ rate + age + grade"}
    study = write_study(tmp_path_factory.mktemp("use"), month_of("2023-06", 12_000), formulas=formulas, **keys)
    creditglm.run(study)
    make_champion(study)
    planted_year().to_csv(study.with_name("year.csv"), index=False)
    return study


@pytest.fixture
def study(_in_use, tmp_path):
    return shutil.copytree(_in_use.parent, tmp_path / "copy") / _in_use.name


def monitored(study, loans, *options, code=0):
    loans.to_csv(study.with_name("batch.csv"), index=False)
    return json.loads(cli("monitor", study, study.with_name("batch.csv"), "--json", *options, code=code))


def backtest_of(study):
    backtest = Backtest(creditglm.load(study).record, PeriodLog(store_of(study), 1).findings())
    return backtest, {light.area: light for light in lights_of(backtest, store_of(study).study)}


def test_each_planted_fault_is_found_in_its_period_and_column(study):
    found = monitored(study, planted_year(), "--report", study.with_name("backtest.html"), code=1)
    backtest, lights = backtest_of(study)
    subjects = {period: {one.subject for one in findings.alerts} for period, findings in backtest.periods.items()}
    assert (
        [period for period in MONTHS if subjects[period]]
        == ["2024-02", "2024-04"]
        == [one["period"] for one in found["periods"] if one["alerts"]]
    )
    assert subjects["2024-02"] == {"rate", "(the score)"}
    assert ("(the whole book)" in subjects["2024-04"], "rate" in subjects["2024-04"]) == (True, False)
    strong = {
        (period, one.column)
        for period, findings in backtest.periods.items()
        for one in findings.groups["sex"].proxies
        if one.is_strong
    }
    assert strong == {("2024-05", "age")}
    assert [lights[area].colour for area in ("Calibration", "Stability of the inputs", "Data quality")] == [
        "red",
        "amber",
        "green",
    ]
    assert lights["Stability of the inputs"].finding == "Alerts on rate in 2024-02."

    page, log = study.with_name("backtest.html").read_text(), PeriodLog(store_of(study), 1)
    assert store_of(study).artifact(log.version_run().info.run_id, "backtest.html").decode() == page
    assert ("<i>" in page, "Too small to judge" in page, b"secret-" in stored_bytes(study)) == (False, True, False)
    run = log.runs()["2024-02"]
    assert re.fullmatch(r"2024-02, \d alerts, version 1", run.info.run_name)
    assert (run.data.metrics["psi_threshold/rate"], "rate: PSI is" in run.data.tags["mlflow.note.content"]) == (
        0.1,
        True,
    )


def test_the_figures_are_those_of_the_rows(study):
    monitored(study, loans := planted_year(), code=1)
    (backtest, _), model = backtest_of(study), creditglm.load(study)
    loans = loans.join(model.score(loans)).assign(period=loans["made"].dt.strftime("%Y-%m"))
    april = loans.query("period == '2024-04'")
    # About one row in a hundred is taken for a training row, and left out.
    assert backtest.aucs()["auc"]["2024-04"] == pytest.approx(
        roc_auc_score(april["default"], april["probability"]), abs=0.005
    )
    line = backtest.defaults_by("grade").loc["3"]
    third = loans.query("rating_grade == '3'")
    assert line[["rows", "defaults", "mean_pd"]].tolist() == pytest.approx(
        [len(third), third["default"].sum(), third["probability"].mean()], rel=0.03
    )
    assert line["jeffreys_p"] == pytest.approx(
        stats.beta.cdf(line["mean_pd"], line["defaults"] + 0.5, line["rows"] - line["defaults"] + 0.5)
    )
    assert line["binomial_p"] == pytest.approx(
        stats.binomtest(int(line["defaults"]), int(line["rows"]), line["mean_pd"], "greater").pvalue
    )

    cli("rows", study, "-o", study.with_name("rows.csv"))
    train, february = (
        pd.read_csv(study.with_name("rows.csv")).query("sample == 'train'"),
        loans.query("period == '2024-02'"),
    )
    moved, per_log_odds = backtest.points_moved().loc["2024-02"], 20 / np.log(2)
    assert moved["rate"] == pytest.approx(
        -per_log_odds * model.params["rate"] * (february["rate"].mean() - train["rate"].mean())
    )
    assert moved.sum() == pytest.approx(february["points"].mean() - model.score(train)["points"].mean())
    approved = (loans["decision"] == "approve").groupby(loans["sex"]).mean()
    assert backtest.groups["sex"]["impact_ratio"]["f"] == pytest.approx(approved["f"] / approved["m"])


def test_on_the_same_population_the_tests_hold_their_size(study):
    """Outcomes are drawn from the model itself, so that it is right."""
    model, rng = creditglm.load(study), np.random.default_rng(0)
    loans = pd.concat(
        [month_of(f"{2020 + month // 12}-{month % 12 + 1:02d}", 400) for month in range(60)], ignore_index=True
    )
    monitored(study, loans.assign(default=(rng.logistic(size=len(loans)) < special.logit(model.predict(loans))) * 1))
    backtest, lights = backtest_of(study)
    assert (backtest.defaults_by_both()["jeffreys_p"] < 0.05).mean() == pytest.approx(0.05, abs=0.03)
    assert (backtest.defaults_by_both()["binomial_p"] < 0.05).mean() < 0.06
    assert {light.colour for light in lights.values()} == {"green"}


def test_a_second_look_replaces_its_period_and_leaves_the_latest_alerts(study):
    january, september = month_of("2024-01"), month_of("2024-09")
    monitored(study, january.drop(columns="default"))
    monitored(study, september.assign(rate=september["rate"] + 4).drop(columns="default"), code=1)
    monitored(study, january)
    assert "Has the feed stopped?" in monitored(study, january)["notes"][-1]
    log = PeriodLog(store_of(study), 1)
    assert {period: one.rows_with_outcomes > 0 for period, one in log.findings().items()} == {
        "2024-01": True,
        "2024-09": False,
    }
    assert log.version_run().data.tags["latest_alerts"].startswith("rate: PSI")
    assert len(store_of(study).client.search_runs([log.version_run().info.experiment_id])) == 3

    assert [one["period"] for one in monitored(study, planted_year()[:1500], "--period", "2025-03")["periods"]] == [
        "2025-03"
    ]
    assert "Write it as in 2024-09" in cli("monitor", study, study.with_name("batch.csv"), "--period", "March", code=1)


def test_any_version_can_be_monitored_and_a_page_needs_no_outcomes(study):
    edit(study, formulas={"b": "default ~ rate"}, links=["probit"])
    creditglm.run(study)
    report = ("--version", 2, "--report", study.with_name("backtest.html"))
    assert "no monitored period yet" in cli("monitor", study, *report, code=1)
    assert monitored(study, month_of("2024-01", 40).drop(columns=["default", "sex"]), *report)["version"] == 2
    assert study.with_name("backtest.html").read_text().count(">not judged<") == 7
    assert not PeriodLog(store_of(study), 1).runs()


def test_ids_that_recur_give_the_migration(study):
    first = month_of("2024-01").drop(columns="default")
    later = first.assign(
        made=pd.Timestamp("2024-03-05"), rate=first["rate"].mask(first.index % 2 == 0, first["rate"] + 1)
    )[:1000]
    monitored(study, pd.concat([later, first]), "--report", study.with_name("backtest.html"))
    grades = [creditglm.load(study).score(one)["rating_grade"] for one in (first[:1000], later)]
    np.testing.assert_array_equal(backtest_of(study)[0].moves, pd.crosstab(*grades))
    assert "matrix-weighted bandwidth" in study.with_name("backtest.html").read_text()


def test_in_dagster_months_are_partitions_that_can_be_backfilled(study):
    definitions, instance = build_definitions([study]), dg.DagsterInstance.ephemeral()
    job, key = definitions.resolve_job_def("monitor_book"), dg.AssetKey(["book", "monitoring"])
    assert definitions.resolve_asset_graph().get(key).parent_keys == {dg.AssetKey(["book", "registered_model"])}

    [check] = job.execute_in_process(instance=instance, partition_key="2024-02").get_asset_check_evaluations()
    assert (check.passed, check.metadata["alerts"].value.count("\n- ")) == (False, 2)
    assert not job.execute_in_process(instance=instance, partition_key="2023-02").get_asset_materialization_events()
    months = {"dagster/asset_partition_range_start": "2024-05", "dagster/asset_partition_range_end": "2024-12"}
    [check] = job.execute_in_process(instance=instance, tags=months).get_asset_check_evaluations()
    assert check.passed
    assert (
        instance.get_materialized_partitions(key)
        == {"2024-02", "2024-05", "2024-06"}
        == set(PeriodLog(store_of(study), 1).runs())
    )

    [request] = definitions.resolve_schedule_def("watch_book").evaluate_tick(dg.build_schedule_context()).run_requests
    month_of("2024-07", 30).to_csv(study.with_name("year.csv"), index=False)
    [check] = job.execute_in_process(instance=instance, tags=request.tags).get_asset_check_evaluations()
    assert (check.passed, check.severity.name, "Only 30 rows" in check.metadata["notes"].value) == (False, "WARN", True)


@pytest.mark.processes
def test_the_page_fits_a_phone_and_a_sheet_of_paper(study):
    monitored(study, planted_year(), "--report", study.with_name("backtest.html"), code=1)
    with browser_page() as browser:
        browser.goto(study.with_name("backtest.html").as_uri())
        for medium, width in (("screen", 390), ("print", 670)):
            browser.emulate_media(media=medium)
            browser.set_viewport_size({"width": width, "height": 800})
            assert browser.evaluate("document.documentElement.scrollWidth") <= width
            assert min(one.bounding_box()["width"] for one in browser.locator("img").all()) >= 250
