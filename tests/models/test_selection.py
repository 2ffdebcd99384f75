"""Selection keeps what matters, says why it left the rest, and is not flattered by its own search."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import creditglm
from creditglm import GLMClassifier, glm
from creditglm.study.loading import load_study
from creditglm.training.stages import Stages
from support import book, cli, wide_extract, write_study

REAL = {"score", "use", "late", "purpose"}


def plain_extract(rows=6000, seed=0):
    return wide_extract(rows, seed).drop(columns=["loan_id", "made_on", "drifting", "fading", "old_score"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("terms", ["woe(.)", ".", "s(.)"])
def test_it_finds_the_real_columns_and_one_of_two_twins(terms, seed):
    model = glm(
        f"default ~ {terms}", plain_extract(seed=seed), 1 - seed % 2, event_is=["bad", "good"][seed % 2], select=4
    )
    assert {name.removesuffix("_again") for name in model.columns} == REAL
    table = model.selection_table()
    [twin] = {"score", "score_again"} - set(model.columns)
    assert table.loc[twin, "why_not"].startswith("it nearly repeats score")
    assert table["why_not"].isna().tolist() == [True] * 4 + [False] * 31
    assert table["step"].dropna().tolist() == [1, 2, 3, 4]


def test_a_gain_is_the_wald_or_the_score_statistic():
    loans = plain_extract().drop(columns=["use", "purpose", "score_again"])
    table = glm("default ~ .", loans, select=2).selection_table()
    theirs = sm.GLM(loans["default"], sm.add_constant(loans[["score", "late"]]), sm.families.Binomial()).fit()
    np.testing.assert_allclose(table["gain"][["score", "late"]], theirs.tvalues[1:] ** 2, rtol=1e-3)
    statistic = theirs.score_test(exog_extra=loans[["extra_3"]].to_numpy())[0]
    np.testing.assert_allclose(table["gain"]["extra_3"], statistic, rtol=1e-2)


def test_a_column_goes_out_again_once_its_parts_are_in():
    rng = np.random.default_rng(1)
    a, b, noise = rng.normal(size=(3, 20_000))
    loans = pd.DataFrame({"a": a, "b": b, "sum": a + b + noise, "bad": rng.logistic(size=20_000) < a + b - 2})
    assert glm("bad ~ .", loans, select=1).columns == ["sum"]
    assert glm("bad ~ .", loans, select=3).columns == ["a", "b"]


@pytest.mark.parametrize("seed", range(8))
def test_no_coefficient_of_a_card_has_the_wrong_sign(seed):
    """By itself b raises the risk, and beside a it lowers it."""
    rng = np.random.default_rng(seed)
    a, own, c = rng.normal(size=(3, 8000))
    b = 0.75 * a + 0.66 * own
    loans = pd.DataFrame({"a": a, "b": b, "c": c, "bad": rng.logistic(size=8000) < 1.6 * a - 0.6 * b + c / 2 - 2})
    assert glm("bad ~ woe(.)", loans).params["woe(b)"] > 0
    formula = ["bad ~ woe(.)", "bad ~ ns(a, 3) + woe(b) + woe(c)"][seed % 2]
    model = glm(formula, loans, select=3)
    assert model.columns == ["a", "c"]
    assert "would raise the PD" in model.selection_table()["why_not"]["b"]
    assert glm("bad ~ woe(.)", loans, select=3, keep=["b"]).params.filter(like="woe").max() < 0


def test_keep_forces_a_column_in_and_counts_toward_the_limit():
    assert set(glm("default ~ woe(.)", plain_extract(), select=2, keep="EXTRA 1").columns) - {"score_again"} <= {
        "extra_1",
        "score",
    }
    loans = plain_extract(2000)
    classifier = GLMClassifier("~ woe(.)", select=1, keep=["extra_1"]).fit(loans.drop(columns="default"), loans.default)
    assert classifier.model_.columns == ["extra_1"]


def test_an_interaction_needs_its_margins():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 8000))
    loans = pd.DataFrame({"a": a, "b": b, "c": c, "bad": rng.logistic(size=8000) < a + b / 2 + a * b - 2})
    assert glm("bad ~ (a + b + c)^2", loans, select=2).params.index.tolist() == ["(Intercept)", "a", "b", "a:b"]
    assert glm("bad ~ (a + b + c)^2", loans, select=1).params.index.tolist() == ["(Intercept)", "a"]


def test_a_large_book_is_searched_on_a_sample_and_fitted_on_all():
    loans = plain_extract(50_000).assign(remark=lambda frame: frame.index.astype(str) + "x", nothing=np.nan)
    model = glm("default ~ woe(.)", loans, select=4)
    same = glm("default ~ " + " + ".join(f"woe({name})" for name in model.columns), loans)
    pd.testing.assert_series_equal(model.params, same.params)
    assert model.selection_table()["why_not"][["remark", "nothing"]].str.startswith("it cannot be used").all()


def test_pure_noise_gives_almost_nothing():
    books = (plain_extract(1500, seed).drop(columns=[*REAL, "score_again"]) for seed in range(20))
    assert sum(len(glm("default ~ woe(.)", loans, select=12).columns) for loans in books) <= 3


def test_a_column_that_repeats_others_does_not_open_the_card_to_noise():
    books = (wide_extract(4000, seed, noise=60).drop(columns=["loan_id", "made_on"]) for seed in range(4))
    chosen = [name for loans in books for name in glm("default ~ woe(.)", loans, select=12).columns]
    assert np.mean([name.startswith("extra") for name in chosen]) < 0.2


def test_a_run_on_pure_noise_shows_no_discrimination(tmp_path):
    loans = wide_extract(3000, noise=80).filter(regex="extra|default")
    formulas = {"card": {"formula": "default ~ woe(.)", "select": 12}}
    result = creditglm.run(study := write_study(tmp_path, loans, formulas=formulas, points={"whole": True}))
    assert result.leaderboard["oof_auc"].item() == pytest.approx(0.5, abs=0.03)
    assert "auc" in result.failed_gates
    cli("export", study, "--version", 1, "--format", "sql", "-o", tmp_path / "card.sql")


def test_each_fold_selects_for_itself(tmp_path):
    """The leak tells the outcome only in the rows that one fold holds out, so that fold cannot know of it."""
    loans = book(3000).assign(leak=np.random.default_rng(0).normal(size=3000))
    formulas = {"a": {"formula": "default ~ woe(grade) + woe(leak)", "select": 1}}
    cli("run", study := write_study(tmp_path, loans, formulas=formulas))
    cli("rows", study, "-o", tmp_path / "rows.csv")
    in_the_fold = pd.read_csv(tmp_path / "rows.csv")["fold"] == 1
    loans.loc[in_the_fold, "leak"] = 8 * loans["default"] - 4
    stages = Stages(load_study(write_study(tmp_path, loans, formulas=formulas)))
    assert stages.prepared.final.spec("a").layout.columns == ["leak"]
    assert stages.prepared.folds[0].spec("a").layout.columns == ["grade"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["age"]}, "keep has no effect without select"),
        ({"select": 1, "keep": ["age", "rate"]}, "Raise select"),
        ({"select": 2, "keep": ["agee"]}, 'keep names "agee".*Did you mean "age"'),
        ({"select": 0}, "select"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, message):
    with pytest.raises(creditglm.CreditGLMError, match=message):
        glm("default ~ woe(.)", book(), **options)


def test_a_prohibited_column_cannot_be_kept(tmp_path):
    formulas = {"card": {"formula": "default ~ woe(.)", "select": 3, "keep": ["Age"]}}
    refusal = cli("check", write_study(tmp_path, formulas=formulas, prohibited=["age"]), code=1)
    assert 'formulas.card.keep names "Age", which is prohibited' in refusal
