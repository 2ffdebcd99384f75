"""Impact ratios and error rates against fairlearn; concentration and migration against figures worked by hand."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as theirs
from scipy import stats

import creditglm
from creditglm.data.labels import to_factor
from creditglm.metrics import fairness, rating_stability
from creditglm.metrics.scored import Scored
from support import book, cli, write_study


def table_of(groups, pds, bad, cutoff=0.3, weights=None):
    scored = Scored(pds, bad, np.ones(len(bad)) if weights is None else weights)
    return fairness.fairness_table(fairness.group_totals(to_factor(pd.Series(groups)), scored, pds <= cutoff))


@pytest.mark.parametrize("is_weighted", [False, True])
def test_rates_and_ratios_are_fairlearns(is_weighted):
    rng = np.random.default_rng(0)
    groups = rng.choice(list("abc"), 3000, p=[0.6, 0.3, 0.1])
    pds, weights = rng.beta(2, 7 - 2 * (groups == "b")), rng.uniform(0.5, 3, 3000) if is_weighted else np.ones(3000)
    bad = rng.random(3000) < pds
    table, rates = (
        table_of(groups, pds, bad, weights=weights),
        {
            "approval_rate": theirs.selection_rate,
            "goods_declined": theirs.false_negative_rate,
            "bads_approved": theirs.false_positive_rate,
        },
    )
    rows = {"y_true": ~bad, "y_pred": pds <= 0.3, "sensitive_features": groups}
    expected = theirs.MetricFrame(
        metrics=rates, **rows, sample_params={key: {"sample_weight": weights} for key in rates}
    )
    np.testing.assert_allclose(table[list(rates)], expected.by_group)
    assert fairness.lowest_ratio([table]) == pytest.approx(
        theirs.demographic_parity_ratio(**rows, sample_weight=weights)
    )
    if not is_weighted:
        counts = pd.crosstab(groups, pds <= 0.3, margins=True).loc[
            ["b", table["approval_rate"].idxmax()], [True, "All"]
        ]
        interval = stats.contingency.relative_risk(*counts.to_numpy().ravel()).confidence_interval()
        np.testing.assert_allclose(table.loc["b", ["impact_lower", "impact_upper"]], interval, atol=0.004)  # Katz's
        own = groups == "c"
        assert table["calibration_p"]["c"] == pytest.approx(
            stats.binomtest(bad[own].sum(), own.sum(), pds[own].mean()).pvalue
        )


def test_equal_groups_are_seldom_told_apart():
    rng, flagged = np.random.default_rng(0), 0
    for _ in range(300):
        pds = rng.beta(2, 7, 600)
        flagged += bool(fairness.groups_below({"x": table_of(rng.choice(list("abcd"), 600), pds, pds > 0.4)}, 1.0))
    assert flagged / 300 < 0.07


def test_small_groups_are_not_judged_and_are_never_the_reference():
    groups, pds = ["a"] * 100 + ["b"] * 100 + ["c"] * 20 + ["d"] * 3, np.array([0.1, 0.5] * 100 + [0.1] * 23)
    table = table_of(groups, pds, pds > 0.4)
    assert table["impact_ratio"].fillna(0).to_dict() == {"a": 1, "b": 1, "c": 0}


def test_concentration_by_hand():
    rows = np.array([50.0, 30, 20])  # the squared shares add up to 0.38, and the squared coefficient is 0.14
    assert rating_stability.concentration(rows) == pytest.approx(1 + np.log(0.38) / np.log(3))
    assert [rating_stability.concentration(np.array(one)) for one in ([5.0, 5, 5], [9.0, 0, 0])] == pytest.approx(
        [0, 1]
    )
    z = np.sqrt(2) * (np.sqrt(0.14) - np.sqrt(0.02)) / np.sqrt(0.14 * 0.64)
    assert rating_stability.concentration_p(rows, np.array([40.0, 30, 30])) == pytest.approx(stats.norm.sf(z))


def test_migration_by_hand():
    moves = np.array([[70.0, 10, 20], [5, 90, 5], [0, 20, 80]])
    assert rating_stability.bandwidths(moves) == pytest.approx(((10 + 40 + 5) / (2 * 30 + 5), (5 + 20) / (5 + 2 * 20)))
    z = (0.1 - 0.2) / np.sqrt((0.2 * 0.8 + 0.1 * 0.9 + 2 * 0.2 * 0.1) / 100)
    p_values = rating_stability.migration_p(moves)
    assert p_values[0, 2] == pytest.approx(stats.norm.cdf(z))
    assert (p_values < 0.05).sum() == 1


def test_the_ecbs_tests_give_the_p_values_of_meliora_0_1_2():
    moves = np.array([[60.0, 25, 10, 5], [12, 70, 8, 10], [9, 14, 50, 27], [3, 11, 6, 40]])
    found = rating_stability.migration_p(moves)[[1, 2, 3], [3, 0, 1]]
    assert found == pytest.approx([0.31848867, 0.85274630, 0.10975760])
    assert rating_stability.concentration_p(moves.sum(axis=0), moves.sum(axis=1)) == pytest.approx(0.47878426)


def test_a_run_finds_a_proxy_and_a_fairer_variant_and_has_a_gate(tmp_path):
    """`district` tells the group, and adds next to nothing to the fit but a lean against it."""
    rng, loans = np.random.default_rng(3), book(4000)
    loans["sex"] = rng.choice(["f", "m"], 4000)
    loans["district"] = np.where(rng.random(4000) < np.where(loans["sex"] == "f", 0.9, 0.1), "north", "south")
    loans["default"] |= (loans["district"] == "north") & (rng.random(4000) < 0.1)
    keys = {"prohibited": "sex", "cutoff": {"approval_rate": 0.5}, "gates": {"min_impact_ratio": 0.95}}
    formulas = {"with": "default ~ rate + district", "without": "default ~ rate"}
    result = creditglm.run(study := write_study(tmp_path, loans, formulas=formulas, **keys))
    ratios, caveats = result.leaderboard["oof_impact_ratio"], "\n".join(result.caveats)
    assert (result.winner, result.failed_gates) == ("with-logit", ["impact_ratio"])
    assert ratios["with-logit"] < ratios["without-logit"] - 0.05
    assert "district can stand in for sex" in caveats
    assert "rate can stand in" not in caveats
    assert "without-logit is within noise of the winner, and its lowest adverse impact ratio" in caveats
    assert "OOF impact ratio" in cli("compare", study)
    cli("report", study, "-o", tmp_path / "report.html")
    assert "no legal finding" in (tmp_path / "report.html").read_text()
