"""Bins, points and decline reasons."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import creditglm
from creditglm import CreditGLMError, glm
from creditglm.features.terms.binning import best_bins
from support import book, cli, make_champion, write_study


@pytest.mark.parametrize("seed", range(5))
def test_bins_are_monotone_large_enough_and_have_their_textbook_woe(seed):
    loans = book(3000, seed)
    loans.loc[::13, "rate"], loans.loc[::17, "rate"] = None, -999
    model = glm("default ~ woe(rate, special = -999)", loans)
    table = model.woe_tables()["rate"]
    edges = [-np.inf, *(float(label.split(", ")[1][:-1]) for label in table.index[:-2])]
    bins = (
        pd.cut(loans["rate"].mask(loans["rate"] == -999), edges, labels=False)
        .mask(loans["rate"] == -999, 98)
        .fillna(99)
    )
    shares = pd.crosstab(bins, loans["default"], normalize="columns")
    np.testing.assert_allclose(table["woe"], np.log(shares[0] / shares[1]))
    assert table["iv"].sum() == pytest.approx(stats.entropy(shares[0], shares[1]) + stats.entropy(shares[1], shares[0]))
    assert list(table.index[-2:]) == ["-999", "(blank)"]
    assert len(table) > 5
    assert table["woe"][:-2].is_monotonic_decreasing
    assert table["share"][:-2].min() >= 0.05
    assert model.params["woe(rate, special = -999)"] == pytest.approx(-1)


@pytest.mark.parametrize("seed", range(24))
def test_the_binning_equals_a_search_of_every_partition(seed):
    most, directions = [None, 2, 3][seed % 3], [(1, -1), (1,), (-1,), (1, -1)][seed % 4]
    rng = np.random.default_rng(seed)
    rows = rng.integers(20, 200, 8).astype(float)
    bad = rng.binomial(rows.astype(int), rng.uniform(0.05, 0.5, 8)).astype(float)

    def merit(starts):
        size, events = (np.add.reduceat(counts, [0, *starts]) for counts in (rows, bad))
        steps = np.diff(rates := events / size)
        allowed = size.min() >= 100 and events.min() > 0 and any((way * steps >= 0).all() for way in directions)
        return (
            np.sum(events * np.log(rates) + (size - events) * np.log(1 - rates)) - 0.1 * len(size)
            if allowed
            else -np.inf
        )

    best = max(merit(starts) for count in range(most or 8) for starts in combinations(range(1, 8), count))
    assert merit(best_bins(rows, bad, 100, directions, most=most)[1]) == pytest.approx(best)


def test_manual_edges_grouped_levels_and_humps():
    loans = book(8000)
    loans["hump"] = np.where(loans["default"], 0.4, 1.0) * np.random.default_rng(1).normal(size=8000)
    tables = glm(
        "default ~ woe(age, c(30, 50)) + woe(grade, min_share = 0.3) + woe(hump, monotone = FALSE)", loans
    ).woe_tables()
    assert list(tables["age"].index) == ["(-Inf, 30]", "(30, 50]", "(50, Inf]"]
    assert list(tables["grade"].index) == ["A, B", "C, D"]
    assert 0 < tables["hump"]["woe"].argmin() < len(tables["hump"]) - 1


def test_a_small_bin_without_defaults_is_called_neither_risky_nor_safe():
    loans = book(20_000).assign(default=lambda frame: frame["default"] * (frame.index % 50 == 0))
    loans.loc[1:20, "rate"] = None
    assert glm("default ~ woe(rate)", loans).woe_tables()["rate"]["woe"]["(blank)"] == 0


def test_bins_are_learned_again_in_each_fold(tmp_path):
    loans = book(1500).assign(noise=np.random.default_rng(3).integers(0, 150, 1500).astype(str))
    study = write_study(tmp_path, loans, formulas={"a": "default ~ woe(noise)"}, categorical=["noise"])
    result = creditglm.run(study)
    assert result.models["a-logit"].metrics["mcfadden_r2"] > 0.08
    assert result.leaderboard["oof_auc"].item() < 0.56


def test_the_points_table_adds_up_to_the_score(tmp_path):
    loans = book(3000)
    loans.loc[::11, "rate"], loans.loc[::19, "rate"] = None, -1
    keys = {"points": {"base_score": 500, "base_odds": 10, "to_double": 40}, "long_run_default_rate": 0.05}
    formulas = {"card": "default ~ woe(rate) + woe(grade) + home"}
    creditglm.run(study := write_study(tmp_path, loans, formulas=formulas, expect={"rate": {"special": -1}}, **keys))
    make_champion(study)
    cli("export", study, "--format", "points", "-o", tmp_path / "points.csv")
    card, scores = pd.read_csv(tmp_path / "points.csv"), creditglm.load(study).score(loans)

    total = np.full(len(loans), card["points"][0])
    for line in card[1:].itertuples():
        cells = loans[line.column]
        if line.column != "rate" or line.bin in ("-1", "(blank)"):
            total += line.points * (cells.astype(object).fillna("(blank)").replace(-1.0, "-1") == line.bin)
        else:
            total += line.points * ((cells >= 0) & ~(cells <= line.above) & ~(cells > line.up_to))
    np.testing.assert_allclose(scores["points"], total)
    np.testing.assert_allclose(scores["points"], 500 + 40 * np.log2((1 / scores["probability"] - 1) / 10))
    assert "information value" in cli("show", study)


@pytest.mark.parametrize(
    ("right", "link", "message"),
    [("woe(age) + rate", "logit", "rate is not binned"), ("woe(age)", "probit", "only under the logit")],
)
def test_points_are_refused_by_name(right, link, message):
    with pytest.raises(CreditGLMError, match=message):
        glm(f"default ~ {right}", book(), link=link).points_table()


def test_reasons_equal_a_hand_calculation():
    loans = book(2000)
    loans.loc[::7, "income"] = None
    model = glm("default ~ rate * age + I(rate^2) + income + grade + home + offset(age / 100)", loans)
    beta, filled = model.params, loans["income"].fillna(loans["income"].median())
    shared = beta["rate:age"] * loans["rate"] * loans["age"] / 2
    effects = pd.DataFrame(
        {
            "rate": beta["rate"] * loans["rate"] + beta["I(rate^2)"] * loans["rate"] ** 2 + shared,
            "age": (beta["age"] + 0.01) * loans["age"] + shared,
            "income": beta["income"] * filled + beta["is.na(income)TRUE"] * loans["income"].isna(),
            **{name: (name + loans[name]).map(beta).fillna(0) for name in ("grade", "home")},
        }
    )
    scores = model.score(loans, cutoff=0.3)
    reasons, declined = scores.filter(like="reason"), scores["decision"] == "decline"
    assert reasons[~declined].isna().all(axis=None)
    for row, behind in (effects - effects.mean())[declined].iterrows():
        named = reasons.loc[row].dropna().str.split().str[0].tolist()
        assert named == (list(behind[behind > 0].nlargest(4).index) or named[:1])
