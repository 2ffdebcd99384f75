import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from creditglm import CreditGLMError, GLMClassifier, Model, glm
from support import R_EXTRAS, book, german


def fit(right, link="probit"):
    return glm(f"credit_risk ~ {right}", german(), "bad", link)


def test_term_tests_equal_cars_anova():
    tests, expected = fit("status + duration * telephone + log(amount)").term_tests(), R_EXTRAS["term_tests"]
    assert list(tests.index) == expected["terms"]
    np.testing.assert_allclose(tests.T, [expected["df"], expected["statistic"], expected["p"]], rtol=1e-5)


def test_nested_models_equal_rs_anova():
    large, expected = fit("status + duration * telephone + log(amount)"), R_EXTRAS["nested"]
    last = large.compare(fit("status + duration")).iloc[1]
    assert last[["df", "lr_statistic", "p_value"]].tolist() == pytest.approx(list(expected.values()), rel=1e-6)
    for other, message in ((fit("age"), "not nested"), (fit("status", "logit"), "different links")):
        with pytest.raises(CreditGLMError, match=message):
            large.compare(other)


def test_variance_inflation_equals_cars_vif():
    np.testing.assert_allclose(
        fit("status + duration + amount + housing", "logit").vif()["gvif"], R_EXTRAS["gvif"], rtol=1e-6
    )


def test_intervals_equal_r_and_survive_storage(tmp_path):
    (tmp_path / "model.json").write_text(fit("status + duration * telephone + log(amount)").to_json())
    intervals = Model.read(tmp_path / "model.json").predict_interval(german()[:3])
    np.testing.assert_allclose(intervals[["lower", "upper"]], pd.DataFrame(R_EXTRAS["interval"]), rtol=1e-6)


def test_marginal_effects_equal_statsmodels():
    loans = book().assign(owner=lambda frame: frame["home"] == "own")
    expected = smf.logit("default ~ rate + age + owner", loans).fit(disp=0).get_margeff(dummy=True).summary_frame()
    effects = glm("default ~ rate + age + owner", loans).marginal_effects().loc[["ownerTRUE", "rate", "age"]]
    np.testing.assert_allclose(effects[["effect", "std_error"]], expected.iloc[:, :2], rtol=1e-5)


def test_each_pseudo_r2_is_the_one_it_names():
    loans = book()
    metrics = glm("default ~ rate + grade", loans).metrics
    oracle = smf.glm("default ~ rate + grade", loans, family=sm.families.Binomial()).fit()
    means = oracle.fittedvalues.groupby(loans["default"]).mean()
    expected = {
        "mcfadden_r2": oracle.pseudo_rsquared("mcf"),
        "mcfadden_adjusted_r2": 1 - (oracle.llf - 5) / oracle.llnull,
        "cox_snell_r2": oracle.pseudo_rsquared("cs"),
        "nagelkerke_r2": oracle.pseudo_rsquared("cs") / (1 - np.exp(2 * oracle.llnull / 600)),
        "tjur_r2": means[1] - means[0],
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("penalty", "share"), [("l2", 0), ("l1", 1), ("elasticnet", 0.5)])
def test_penalised_fits_equal_scikit_learn_and_show_no_p_values(penalty, share):
    loans = book()
    features = pd.get_dummies(loans[["rate", "age", "grade"]], dtype=float)
    features[["rate", "age"]] = StandardScaler().fit_transform(features[["rate", "age"]])
    oracle = LogisticRegression(C=0.05, l1_ratio=share, solver="saga", tol=1e-9, max_iter=10_000, random_state=1)
    model = glm("default ~ rate + age + grade", loans, penalty=penalty, C=0.05, standardize=True)
    np.testing.assert_allclose(
        model.predict_proba(loans), oracle.fit(features, loans["default"]).predict_proba(features), atol=1e-4
    )
    assert "Pr(>|z|)" not in model.summary()
    assert model.coefficient_table()["p_value"].isna().all()


@pytest.mark.parametrize("seed", range(9))
def test_no_penalised_objective_is_above_scikit_learns(seed):
    rng, loans = np.random.default_rng(seed), book(300, seed)
    (penalty, share), intercept = [("l2", 0), ("l1", 1), ("elasticnet", 0.5)][seed % 3], seed < 6
    strength, weights = 10 ** rng.uniform(-2, 1), rng.uniform(0.5, 2, 300)
    loans[["rate", "age"]] = StandardScaler().fit_transform(loans[["rate", "age"]])
    features = pd.get_dummies(loans[["rate", "age", "grade", "home"]], dtype=float).to_numpy()
    oracle = LogisticRegression(
        C=strength, l1_ratio=share, solver="saga", fit_intercept=intercept, tol=1e-9, max_iter=20_000
    )
    oracle.fit(features, loans["default"], weights)
    formula = f"default ~ {int(intercept)} + rate + age + grade + home"
    ours = glm(formula, loans, weights=weights, penalty=penalty, C=strength, standardize=False).params.to_numpy()

    def objective(constant, effects):
        losses = np.logaddexp(0, (constant + features @ effects) * (1 - 2 * loans["default"]))
        return strength * weights @ losses + share * np.abs(effects).sum() + (1 - share) / 2 * effects @ effects

    expected = objective(oracle.intercept_[0], oracle.coef_[0])
    assert expected - 1e-4 < objective(ours[0] * intercept, ours[intercept:]) <= expected + 1e-9


def test_a_stored_model_says_what_needs_the_rows():
    fitted = glm("default ~ rate + age", book())
    stored = Model.from_json(fitted.to_json(), "it")
    pd.testing.assert_frame_equal(stored.vif(), fitted.vif())
    with pytest.raises(AttributeError, match="needs the training rows"):
        stored.term_tests()


@parametrize_with_checks([GLMClassifier()])
@pytest.mark.filterwarnings("ignore::creditglm.SeparationWarning")
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_the_classifier_works_in_a_grid_search():
    loans = book()
    pipeline = make_pipeline(GLMClassifier())
    grid = {"glmclassifier__formula": ["~ home", "default ~ rate + grade"], "glmclassifier__link": ["logit", "probit"]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3).fit(loans.drop(columns="default"), loans["default"])
    assert search.best_params_["glmclassifier__formula"] == "default ~ rate + grade"


def test_fitting_imports_none_of_the_pipeline():
    code = """
import sys, pandas, creditglm
grid = creditglm.glm_grid({"a": "y ~ x"}, pandas.DataFrame({"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}))
assert "<table" in grid._repr_html_() and "Coefficients" in grid["a-logit"]._repr_html_()
print({"dagster", "mlflow", "great_expectations", "statsmodels"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_weak_lasso_on_many_rows_reaches_maximum_likelihood():
    loans, formula = book(60_000), "default ~ rate + income + grade + home"
    model = glm(formula, loans, penalty="l1")
    np.testing.assert_allclose(model.predict(loans), glm(formula, loans).fitted_values, atol=1e-3)
    assert model.params.filter(like="home").eq(0).any()
