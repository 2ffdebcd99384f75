"""Whatever is learned counts its evidence in independent borrowers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import creditglm
import invented
from creditglm import glm
from creditglm.data.evidence import Evidence
from support import LINKS, cli, write_study

FRESH = invented.rare_defaults(60_000, seed=2)
LEARNED = [("s(.)", {}), ("s(.)", {"pairs": 10}), ("woe(.)", {"select": 12})]


def area(model):
    return roc_auc_score(FRESH["bad"], model.predict(FRESH))


@pytest.mark.parametrize(("terms", "settings"), LEARNED)
def test_a_sampling_weight_sets_the_level_and_adds_no_evidence(terms, settings):
    whole = glm(f"bad ~ {terms}", invented.sampled(20), weights="weight", weights_are="sampling", **settings)
    fractional = glm(f"bad ~ {terms}", invented.sampled(20.01), weights="weight", **settings)
    assert area(whole) > area(glm("bad ~ .", invented.sampled(20), weights="weight")) - 0.015
    np.testing.assert_allclose(fractional.predict(FRESH), whole.predict(FRESH), rtol=0.005)
    assert whole.predict(FRESH).mean() == pytest.approx(invented.rare_defaults()["bad"].mean(), rel=0.1)


def test_heavy_bad_loans_teach_no_more_than_light_ones():
    loans = invented.rare_defaults(10_000).assign(weight=lambda loans: np.where(loans["bad"], 90, 1))
    smooth = glm("bad ~ s(.)", loans, weights="weight", weights_are="sampling")
    assert area(smooth) > area(glm("bad ~ .", loans, weights="weight")) - 0.015


def test_bins_of_a_sample_are_those_without_weights_and_show_the_books_default_rate():
    loans = invented.sampled(20)
    weighted = glm("bad ~ woe(a)", loans, weights="weight", weights_are="sampling").woe_tables()["a"]
    np.testing.assert_allclose(weighted["woe"], glm("bad ~ woe(a)", loans).woe_tables()["a"]["woe"], atol=1e-6)
    rate = np.average(loans["bad"], weights=loans["weight"])
    assert weighted["defaults"].sum() / weighted["rows"].sum() == pytest.approx(rate)


@pytest.mark.parametrize("link", LINKS)
def test_the_unit_of_sampling_weights_changes_nothing(link):
    loans = invented.sampled(20.5)
    one, other = (glm("bad ~ s(a) + b", loans, link=link, weights=loans["weight"] * unit) for unit in (1, 0.013))
    np.testing.assert_allclose(one.predict(loans), other.predict(loans), atol=1e-5)


@pytest.mark.parametrize(("terms", "settings"), [*LEARNED, ("a + b", {"select": 1})])
def test_whole_weights_beside_a_learned_term_must_be_explained(terms, settings):
    with pytest.raises(creditglm.CreditGLMError, match="weights_are"):
        glm(f"bad ~ {terms}", invented.sampled(20), weights="weight", **settings)


def test_a_study_and_the_classifier_ask_for_that_too(tmp_path):
    loans = invented.sampled(20).rename(columns={"bad": "default"})
    study = write_study(
        tmp_path, loans, formulas={"plain": "default ~ a", "smooth": "default ~ s(a)"}, weights="weight"
    )
    assert "weights_are" in cli("check", study, code=1)
    classifier = creditglm.GLMClassifier("~ s(a)")
    with pytest.raises(creditglm.CreditGLMError, match="weights_are"):
        classifier.fit(loans[["a"]], loans["default"], loans["weight"])
    classifier.set_params(weights_are="sampling").fit(loans[["a"]], loans["default"], loans["weight"])
    assert classifier.predict_proba(FRESH[["a"]])[:, 1].mean() == pytest.approx(0.01, abs=0.003)


def test_plain_terms_keep_their_numbers_whatever_the_weights_are():
    loans = invented.sampled(20)
    tables = [
        glm("bad ~ a + b", loans, weights="weight", weights_are=kind).coefficient_table() for kind in (None, "sampling")
    ]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_repeat_an_outcome_are_worth_one_borrower_and_independent_rows_keep_their_worth(seed):
    rng = np.random.default_rng(seed)
    borrowers = np.repeat(np.arange(2000, dtype=np.uint64), 6)
    assert Evidence((rng.random(2000) < 0.2).repeat(6), borrowers=borrowers).total == pytest.approx(2000)
    assert Evidence(rng.random(12_000) < 0.2, borrowers=borrowers).total == pytest.approx(12_000, rel=0.1)


def test_monthly_rows_teach_what_their_accounts_do(tmp_path):
    loans = invented.account_months().rename(columns={"bad": "default"})
    formulas = {"plain": "default ~ .", "smooth": "default ~ s(.)"}
    board = creditglm.run(write_study(tmp_path, loans, formulas=formulas, split={"group": "ID"})).leaderboard
    assert board["test_auc"]["smooth-logit"] > board["test_auc"]["plain-logit"] - 0.015
    # Hanley and McNeil's standard error for the 650 test accounts is 0.03; for their 6,500 rows it would be 0.01.
    assert (board["test_auc_upper"] - board["test_auc_lower"]).min() > 2 * 1.96 * 0.02


def test_a_label_of_one_borrower_is_private_however_many_rows_it_has(tmp_path):
    loans = invented.account_months(400).rename(columns={"bad": "default"})
    loans.loc[loans["ID"] < 5_000_004, "purpose"] = "Canary"
    study = write_study(tmp_path, loans, formulas={"a": "default ~ bureau_score + purpose"}, split={"group": "ID"})
    model = creditglm.run(study).models["a-logit"]
    assert "Canary" not in model.to_json()
    assert model.predict(loans).notna().all()
