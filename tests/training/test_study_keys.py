"""Keys of a study that change what is fitted or which variant wins."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import metrics

import creditglm
from support import book, cli, edit, write_study


def rows_of(study):
    cli("rows", study, "-o", study.with_name("rows.csv"))
    rows = pd.read_csv(study.with_name("rows.csv"))
    return rows.query("sample == 'train'"), rows.query("sample == 'test'")


def test_weights_count_in_the_fit_and_in_every_figure(tmp_path):
    loans = book(900).assign(w=lambda frame: np.where(frame["grade"] == "A", 6.5, 1.0))
    study = write_study(tmp_path, loans, weights="w", formulas={"a": "default ~ rate + age"})
    [variant], (train, test) = creditglm.run(study).variants, rows_of(study)
    theirs = smf.glm("default ~ rate + age", train, family=sm.families.Binomial(), var_weights=train["w"]).fit()
    np.testing.assert_allclose([one["estimate"] for one in variant["coefficients"]], theirs.params, rtol=1e-6)
    found, outcomes, pds = variant["metrics"], test["default"], test["probability"]
    assert found["test_auc"] == pytest.approx(metrics.roc_auc_score(outcomes, pds, sample_weight=test["w"]))
    assert found["test_log_loss"] == pytest.approx(metrics.log_loss(outcomes, pds, sample_weight=test["w"]))
    assert found["test_approval_rate"] == pytest.approx(np.average(pds <= found["cutoff"], weights=test["w"]))


CRITERIA = {
    "log_loss": (min, metrics.log_loss),
    "brier": (min, metrics.brier_score_loss),
    "auc": (max, metrics.roc_auc_score),
    "ks": (max, lambda bad, pds: stats.ks_2samp(pds[bad == 1], pds[bad == 0]).statistic),
}


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_winner_is_the_best_out_of_fold_by_the_criterion(tmp_path, criterion):
    """One variant ranks better, and the other's probabilities are nearer the truth."""
    terms = {"ranks": "rate - 1", "calibrated": "grade"}
    formulas = {name: f"default ~ {right}" for name, right in terms.items()}
    loans = book(3000).assign(rate=lambda frame: 80 - frame["rate"])
    study = write_study(tmp_path, loans, formulas=formulas, choose_by=criterion)
    result, (train, _) = creditglm.run(study), rows_of(study)
    best, measure = CRITERIA[criterion]
    expected = {}
    for name, formula in formulas.items():
        folds = (
            smf.logit(formula, train.drop(held.index)).fit(disp=False).predict(held)
            for _, held in train.groupby("fold")
        )
        expected[f"{name}-logit"] = measure(train["default"], pd.concat(folds)[train.index])
    assert result.leaderboard[f"oof_{criterion}"].to_dict() == pytest.approx(expected, rel=1e-4)
    assert result.winner == best(expected, key=expected.get) == ("ranks-logit" if best is max else "calibrated-logit")


def test_missing_drops_a_row_for_every_variant_or_refuses_it(tmp_path):
    loans = book()
    loans.loc[:29, "age"], loans.loc[30:39, "income"] = None, None  # no formula has the income
    study = write_study(tmp_path, loans, missing="drop")
    result = creditglm.run(study)
    assert result.counts["rows_quarantined"] == 30
    assert {model.record.statistics.rows for model in result.models.values()} == {399}
    assert result.models["full-logit"].score(loans[:1])["status"].item().startswith('"age" is blank')
    edit(study, missing="error")
    assert 'column "age": 30 of 600 rows are blank' in cli("check", study, code=1)


def test_numeric_makes_a_number_of_what_looks_like_a_code(tmp_path):
    loans = book().assign(band=lambda frame: frame["rate"].map("{:03.0f}".format))
    study = write_study(tmp_path, loans, formulas={"a": "default ~ band"})
    assert "band010" in creditglm.run(study).models["a-logit"].params
    edit(study, numeric=["band"])
    model, (train, _) = creditglm.run(study).models["a-logit"], rows_of(study)
    np.testing.assert_allclose(model.params, smf.logit("default ~ band", train).fit(disp=False).params, rtol=1e-6)
