import json
import re

import dagster as dg
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import creditglm
from creditglm.metrics.scored import Scored
from creditglm.monitoring.batches import Batch, observe
from creditglm.monitoring.drift import book_default_rate
from creditglm.pipelines import build_definitions
from creditglm.registry.registry import Registry
from creditglm.study.data import Source
from support import book, cli, edit, history, make_champion, store_of, write_study


def batch(rows, seed):
    """From the population of the `trained` study."""
    loans = book(rows, seed + 1000)
    loans["age"] = loans["age"].mask(np.random.default_rng(seed).random(rows) < 0.02)
    return loans.assign(loan_id=[f"N{n}" for n in range(rows)])


@pytest.fixture
def alerts_of(live):
    store = store_of(live)
    champion = Registry(store).champion()

    def alerts(loans):
        loans.to_parquet(live.with_name("batch.parquet"))
        found = observe(champion, store.study, Batch(Source(path="batch.parquet"), live.parent))
        return {(alert.subject, alert.measure) for alert in found.whole.alerts}

    return alerts


@pytest.mark.parametrize("rows", [30, 200, 5000])
def test_the_same_population_seldom_raises_an_alert(alerts_of, rows):
    assert np.mean([bool(alerts_of(batch(rows, seed))) for seed in range(60)]) < 0.05


@pytest.mark.parametrize("rows", [300, 5000])
def test_drift_always_does_and_names_the_column(alerts_of, rows):
    for seed in range(8):
        loans, half = batch(rows, seed), np.arange(rows) % 2 == 0
        assert ("rate", "psi") in alerts_of(loans.assign(rate=loans["rate"] + 2.5))
        assert ("rate", "blank_rate") in alerts_of(loans.assign(rate=loans["rate"].mask(half)))
        assert ("grade", "blank_rate") in alerts_of(loans.assign(grade=loans["grade"].mask(half)))
        assert ("grade", "unseen_rate") in alerts_of(loans.assign(grade=loans["grade"].replace("A", "A+")))


def test_outcomes_show_lost_ranking_and_rising_defaults(alerts_of):
    loans = batch(5000, 0)
    assert ("(outcomes)", "auc") in alerts_of(loans.assign(default=loans["default"][::-1].to_numpy()))
    assert ("(grade 1)", "default_rate") in alerts_of(loans.assign(default=loans["default"] | (loans.index % 4 == 0)))
    assert not alerts_of(loans.assign(default=loans["default"].mask(loans.index > 2000)))


def test_the_command_exits_1_on_an_alert(live):
    loans, path = batch(500, 0).drop(columns="default"), live.with_name("new.csv")
    loans.to_csv(path, index=False)
    assert re.search(
        'there is no column "default".*recorded as this month.*No alerts', cli("monitor", live, path), re.S
    )
    assert "Has the feed stopped?" in cli("monitor", live, path)
    loans.assign(rate=loans["rate"] * 100).to_csv(path, index=False)
    assert json.loads(cli("monitor", live, path, "--json", code=1))["alerts"][0].startswith("rate: PSI is")


def test_a_script_can_tell_a_refusal_and_a_thin_batch(live):
    batch(5, 0).to_csv(path := live.with_name("new.csv"), index=False)
    assert json.loads(cli("monitor", live, path, "--json"))["notes"][0].startswith("Only 5 rows")
    printed, _ = json.JSONDecoder().raw_decode(cli("monitor", live, "absent.csv", "--json", code=1))
    assert printed["error"].startswith("There is no file")


def test_training_rows_do_not_count_as_outcomes(live):
    found = json.loads(cli("monitor", live, live.with_name("loans.csv"), "--json"))
    assert (found["rows"], round(found["rows_with_outcomes"], -2)) == (3000, 900)


def test_an_alert_fails_the_check_and_starts_a_run_that_promotes_nothing(live):
    keys = {"monitoring": {"data": "new.csv", "retrain": True}, "split": {"seed": 5}}
    edit(live, **keys)
    batch(500, 0).assign(rate=30).to_csv(live.with_name("new.csv"), index=False)
    definitions, instance = build_definitions([live]), dg.DagsterInstance.ephemeral()
    [check] = (
        definitions.resolve_job_def("monitor_book").execute_in_process(instance=instance).get_asset_check_evaluations()
    )
    assert not check.passed
    tick = definitions.resolve_sensor_def("alert_book").evaluate_tick(
        dg.build_sensor_context(instance, definitions=definitions)
    )
    assert len(tick.run_requests) == 1

    cli("monitor", live, live.with_name("new.csv"), code=1)
    assert [version["status"] for version in history(live)["versions"]] == ["champion", "awaiting approval"]


def test_an_alert_is_sent_until_it_arrives_and_then_no_more(live, webhook):
    edit(live, webhook_env="HOOK")
    batch(500, 0).assign(rate=30).to_csv(live.with_name("new.csv"), index=False)
    for _ in range(3):
        cli("monitor", live, live.with_name("new.csv"), code=1)
    assert [notice["event"] for notice in webhook] == ["monitoring_alert"] * 2


def with_defaults(loans, model, odds_factor, seed):
    odds = odds_factor / (1 / model.predict(loans) - 1)
    return loans.assign(default=(np.random.default_rng(seed).random(len(loans)) < odds / (1 + odds)).astype(int))


@pytest.mark.parametrize(("rows", "odds_factor"), [(497, 1.8), (497, 0.5), (1500, 0.25), (60, 1e-9)])
def test_the_whole_books_default_rate_is_tested_in_both_directions(live, alerts_of, rows, odds_factor):
    loans = with_defaults(batch(rows, 0), creditglm.load(live), odds_factor, 1)
    assert ("(the whole book)", "default_rate") in alerts_of(loans)


@pytest.mark.parametrize(
    ("defaults", "rows", "mean_pd"), [(148, 497, 103 / 497), (149, 1500, 451 / 1500), (120, 497, 0.21), (0, 20, 0.1)]
)
def test_that_test_is_the_exact_binomial_one(defaults, rows, mean_pd):
    outcomes = Scored(np.full(rows, mean_pd), np.arange(rows) < defaults, np.ones(rows))
    one_sided = min(stats.binomtest(defaults, rows, mean_pd, side).pvalue for side in ("less", "greater"))
    assert book_default_rate(outcomes, 1.25, 0.005).alert == (one_sided < 0.0025) == (defaults > 140)


def test_a_change_inside_a_mostly_zero_column_is_seen(tmp_path):
    def loans_of(rows, seed):
        rng = np.random.default_rng(seed)
        return book(rows, seed).assign(arrears=np.where(rng.random(rows) < 0.06, rng.lognormal(5, 1, rows).round(), 0))

    creditglm.run(study := write_study(tmp_path, loans_of(4000, 0), formulas={"a": "default ~ rate + arrears"}))
    make_champion(study)
    store = store_of(study)
    champion = Registry(store).champion()

    def alerts(seed, change):
        loans = loans_of(1500, seed).drop(columns="default")
        loans.assign(arrears=change(loans["arrears"])).to_parquet(tmp_path / "new.parquet")
        found = observe(champion, store.study, Batch(Source(path="new.parquet"), tmp_path))
        return {alert.measure for alert in found.whole.alerts if alert.subject == "arrears"}

    assert not any(alerts(seed, lambda amounts: amounts) for seed in range(1, 20))
    for factor in (100, 4, 0.01):
        assert "psi_of_others" in alerts(1, lambda amounts: amounts * factor)  # noqa: B023
    assert "others_rate" in alerts(1, lambda amounts: amounts.where(amounts.index % 3 == 0, 0))


def test_maturity_follows_the_rule_of_training_and_not_the_clock(live):
    loans = batch(730, 0).assign(made=pd.date_range("2019-01-01", periods=730))
    loans.to_csv(path := live.with_name("new.csv"), index=False)

    def counted(*options, **window):
        edit(
            live,
            date="made",
            data="new.csv",
            target={"column": "default", "event": 1, "window": {"months": 12, **window}},
        )
        found = json.loads(cli("monitor", live, path, "--json", *options))
        return found["rows_with_outcomes"], int(re.search(r"(\d+) used", cli("check", live))[1])

    assert counted() == pytest.approx((364, 364), abs=8)  # a few are taken for training rows
    assert counted(as_of="2020-03-31") == pytest.approx((90, 90), abs=4)
    assert counted("--as-of", "2022-01-01")[0] == pytest.approx(730, abs=15)


def test_defaults_under_a_new_label_raise_an_alert_and_an_excluded_label_does_not(live):
    loans = batch(1000, 0).astype({"default": str})
    loans.loc[:99, "default"], loans.loc[100, "default"] = "written off", "Canary"
    loans.to_csv(path := live.with_name("batch.csv"), index=False)
    said = cli("monitor", live, path, code=1)
    assert "ALERT (outcomes): unknown rate is 10.1%" in said
    assert '("written off")' in said
    edit(live, target={"column": "default", "event": 1, "exclude": "written off"})
    assert "No alerts" in cli("monitor", live, path)
