"""Each measure against R, scikit-learn, SciPy or a hand calculation."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics

from creditglm.data.labels import Factor
from creditglm.metrics import discrimination, losses
from creditglm.metrics.calibration import calibration
from creditglm.metrics.confusion import confusion
from creditglm.metrics.fairness import by_group
from creditglm.metrics.grades import grade_tests, herfindahl
from creditglm.metrics.scored import Scored
from creditglm.metrics.segments import groups_of, swap_set
from creditglm.metrics.stability import Histogram, as_column
from creditglm.metrics.strategy import Stakes, choose_cutoff, strategy
from creditglm.study.decisions import CutoffRule
from support import R_EXTRAS, german

FIVE = Scored(np.array([0.1, 0.2, 0.2, 0.6, 0.9]), np.array([0, 0, 1, 0, 1], dtype=bool), np.ones(5))


def simulated(seed, rows=300, digits=2, weighted=True):
    rng = np.random.default_rng(seed)
    probability = special.expit(rng.normal(-1.5, 1, rows)).round(digits).clip(0.01)
    return Scored(probability, rng.random(rows) < probability, rng.uniform(0.2, 3, rows) if weighted else np.ones(rows))


@pytest.mark.parametrize("seed", range(5))
def test_measures_with_ties_and_weights_equal_scikit_learn(seed):
    rows = simulated(seed)
    truth, weights = (rows.event, rows.probability), {"sample_weight": rows.weights}
    false_positives, true_positives, _ = metrics.roc_curve(*truth, **weights)
    assert discrimination.auc(rows).value == pytest.approx(metrics.roc_auc_score(*truth, **weights))
    assert discrimination.ks(rows) == pytest.approx(np.abs(true_positives - false_positives).max())
    assert discrimination.average_precision(rows) == pytest.approx(metrics.average_precision_score(*truth, **weights))
    assert losses.brier(rows) == pytest.approx(metrics.brier_score_loss(*truth, **weights))
    assert losses.log_loss(rows) == pytest.approx(metrics.log_loss(*truth, **weights))
    for cutoff, found in confusion(rows, rows.probability[:5]).iterrows():
        labels = rows.event, rows.probability > cutoff
        assert found[["tn", "fp", "fn", "tp"]].tolist() == pytest.approx(
            metrics.confusion_matrix(*labels, **weights).ravel()
        )
        assert found["f1"] == pytest.approx(metrics.f1_score(*labels, **weights))


def test_delong_and_calibration_equal_proc_and_rms():
    loans = german()
    one, other = (
        Scored(special.expit(eta.to_numpy()), (loans["credit_risk"] == "bad").to_numpy(), np.ones(1000))
        for eta in (-2 + loans["duration"] / 20, -1.5 + loans["amount"] / 6000)
    )
    area, found, expected = discrimination.auc(one), calibration(one), R_EXTRAS["calibration"]
    assert [area.lower, area.value, area.upper] == pytest.approx(R_EXTRAS["auc"])
    assert discrimination.auc_difference(one, other).p_value == pytest.approx(R_EXTRAS["delong_p"])
    assert [found.intercept.value, found.intercept.std_error] == pytest.approx(expected["intercept"], rel=1e-4)
    for key, value in (
        ("slope", found.slope.value),
        ("spiegelhalter_z", found.spiegelhalter_z),
        ("spiegelhalter_p", found.spiegelhalter_p),
    ):
        assert value == pytest.approx(expected[key], rel=1e-4)


def test_hosmer_lemeshow_equals_a_chi_square_on_tenths():
    rows = simulated(0, 1000, digits=12, weighted=False)
    tenths = pd.DataFrame({"p": rows.probability, "y": rows.event}).groupby(pd.qcut(rows.probability, 10)).sum()
    expected = stats.chisquare([*tenths["y"], *(100 - tenths["y"])], [*tenths["p"], *(100 - tenths["p"])], ddof=9)
    found = calibration(rows)
    assert (found.hosmer_lemeshow, found.hosmer_lemeshow_p) == pytest.approx(tuple(expected))


def test_paired_log_loss_equals_a_t_statistic():
    one = simulated(0, weighted=False)
    other = Scored(one.probability**0.9, one.event, one.weights)
    pair = (-stats.bernoulli.logpmf(one.event, rows.probability) for rows in (one, other))
    found = losses.log_loss_difference(one, other)
    assert found.value / found.std_error == pytest.approx(stats.ttest_rel(*pair).statistic)


def test_calibration_tests_hold_their_size_on_known_pds():
    p_values = []
    for seed in range(400):
        rows = simulated(seed, 1500, digits=12, weighted=False)
        found, grades = calibration(rows), grade_tests(rows, {"A": 0.2, "B": 1.0})
        slope = 2 * stats.norm.sf(abs(found.slope.value - 1) / found.slope.std_error)
        p_values.append(
            [found.hosmer_lemeshow_p, found.spiegelhalter_p, found.intercept.p_value, slope, *grades["jeffreys_p"]]
        )
    np.testing.assert_allclose((np.array(p_values) < 0.05).mean(axis=0), 0.05, atol=0.03)


def test_grade_tests_equal_scipy():
    rows = simulated(1, weighted=False)
    table = grade_tests(rows, {"A": 0.1, "B": 0.3, "C": 1.0})
    assert table["rows"].tolist() == pd.cut(rows.probability, [0, 0.1, 0.3, 1]).value_counts().tolist()
    for grade in table.itertuples():
        size, defaults = round(grade.rows), round(grade.defaults)
        assert grade.binomial_p == pytest.approx(stats.binomtest(defaults, size, grade.mean_pd, "greater").pvalue)
        assert grade.jeffreys_p == pytest.approx(stats.beta.cdf(grade.mean_pd, defaults + 0.5, size - defaults + 0.5))
    assert herfindahl(pd.Series([50, 30, 20])) == pytest.approx(0.38)


def test_strategy_gains_and_swaps_by_hand():
    table = strategy(FIVE, Stakes(np.full(5, 50.0), np.full(5, 10.0)), [0.0, 0.2])
    assert np.isnan(table["bad_rate"][0.0])
    assert np.isnan(confusion(FIVE, [1.0])["precision"].item())
    expected = {
        "approval_rate": 0.6,
        "bad_rate": 1 / 3,
        "bads_declined": 0.5,
        "expected_loss": 5,
        "expected_profit": 0,
        "profit": -6,
    }
    assert table.loc[0.2].to_dict() == pytest.approx(expected)
    np.testing.assert_allclose(discrimination.gains(FIVE, np.array([0.2, 0.6])), [[0.5, 2.5], [0.75, 1.25]])
    loans = FIVE.take(np.tile(np.arange(5), 3))
    decisions = (Factor((loans.probability > cutoff).astype(int), ("approve", "decline")) for cutoff in (0.49, 0.15))
    swaps = swap_set(loans, *decisions, "champion")
    assert swaps["rows"].tolist() == [3, 6, 0, 6]
    assert swaps["bad_rate"]["newly approved"] == 0.5
    assert np.isnan(swaps["bad_rate"]["approved by both"])  # of three borrowers


def test_psi_has_a_bin_for_blanks():
    frozen = Histogram.of(as_column(np.repeat([1, 2, np.nan], [50, 40, 10])))
    found = frozen.psi(as_column(np.repeat([0, 9, np.nan], [25, 25, 50])))
    assert found == pytest.approx(0.25 * np.log(2) + 0.15 * np.log(1.6) + 0.4 * np.log(5))


def test_segments_equal_a_group_by():
    rows = simulated(2, weighted=False)
    frame = pd.DataFrame({"region": np.resize(["n", "s", "w"], 300), "bad": rows.event, "yes": rows.probability < 0.2})
    table, groups = by_group(rows, frame["yes"].to_numpy(), groups_of(frame["region"])), frame.groupby("region")
    np.testing.assert_allclose(table[["default_rate", "approval_rate"]], groups.mean())
    np.testing.assert_allclose(table["bads_approved"], frame[frame["bad"]].groupby("region")["yes"].mean())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("event_is", ["bad", "good"])
@pytest.mark.parametrize(
    "rule",
    [
        {"best": "youden"},
        {"best": "f1"},
        {"cost_ratio": 4},
        {"approval_rate": 0.7},
        {"max_bad_rate": 0.15},
        {"min_sensitivity": 0.8},
    ],
    ids=str,
)
def test_each_rule_equals_a_search_of_every_cutoff(rule, event_is, seed):
    rows = simulated(seed)
    rows = rows if event_is == "bad" else Scored(1 - rows.probability, ~rows.event, rows.weights, "good")

    def merit(cutoff):
        flagged, weights = rows.probability > cutoff, rows.weights
        approved = flagged == (event_is == "good")
        sensitivity, specificity = (
            weights @ (flagged & rows.event) / (weights @ rows.event),
            weights @ (~flagged & ~rows.event) / (weights @ ~rows.event),
        )
        goods, bads = weights @ (approved & ~rows.bad), weights @ (approved & rows.bad)
        return {
            "youden": sensitivity + specificity,
            "f1": 2 * (weights @ (flagged & rows.event)) / (weights @ flagged + weights @ rows.event),
            "cost_ratio": goods - 4 * bads,
            "approval_rate": -abs((goods + bads) / weights.sum() - 0.7),
            "max_bad_rate": (goods + bads) * (bads <= 0.15 * (goods + bads)),
            "min_sensitivity": specificity * (sensitivity >= 0.8),
        }[rule.get("best") or next(iter(rule))]

    assert merit(choose_cutoff(CutoffRule(**rule), rows)) == pytest.approx(max(map(merit, [0, *rows.probability])))


def test_the_profit_rule_finds_the_theoretical_cutoff():
    rows = simulated(0, 400_000, digits=12, weighted=False)
    exposure = np.random.default_rng(9).uniform(500, 1500, len(rows))
    cutoff = choose_cutoff(CutoffRule(best="profit"), rows, Stakes(0.6 * exposure, 0.15 * exposure))
    assert cutoff == pytest.approx(0.15 / (0.15 + 0.6), abs=0.015)


@pytest.mark.parametrize(("days", "first", "count"), [(365, "2021-01", 12), (1095, "2021Q1", 12), (2556, "2021", 7)])
def test_dates_are_segmented_by_the_finest_period_that_stays_readable(days, first, count):
    groups = groups_of(pd.Series(pd.date_range("2021-01-01", periods=days)))
    assert (groups.levels[0], np.count_nonzero(groups.counts())) == (first, count)


def test_numbers_are_segmented_in_fifths_with_the_blanks_apart():
    groups = groups_of(pd.Series([*range(1, 101), *[np.nan] * 15]))
    assert groups.counts().tolist() == [20, 20, 20, 20, 20, 15, 0]
