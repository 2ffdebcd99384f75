"""The solver against statsmodels and SciPy, on ordinary designs and on hostile ones."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from creditglm import SeparationWarning, glm
from creditglm.solver import separation
from creditglm.solver.links import LINKS as OUR_LINKS
from creditglm.solver.row_terms import row_terms
from support import LINKS, book

FAMILIES = {
    name: sm.families.Binomial(getattr(sm.families.links, kind)())
    for name, kind in zip(LINKS, ["Logit", "Probit", "CLogLog", "Cauchy"], strict=True)
}
DISTRIBUTIONS = dict(zip(LINKS, [stats.logistic, stats.norm, stats.gumbel_l, stats.cauchy], strict=True))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(("seed", "rows"), [(0, 400), (1, 900), (2, 3000), (3, 5000), (4, 70_000)])
def test_random_designs_equal_statsmodels(link, seed, rows):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, 3)) + rng.normal(0, 5, 3)
    loans = pd.DataFrame(numbers, columns=list("abc")).assign(
        g=rng.choice(list("pqrs"), rows), o=rng.normal(0, 0.2, rows)
    )
    dummies = pd.get_dummies(loans["g"], drop_first=True).to_numpy(float)
    matrix = np.column_stack([np.ones(rows), numbers, dummies, dummies * numbers[:, :1]])
    standard = (matrix[:, 1:] - matrix[:, 1:].mean(0)) / matrix[:, 1:].std(0)
    loans["y"] = rng.random(rows) < DISTRIBUTIONS[link].cdf(standard @ rng.normal(0, 0.2, 9) - 0.5)
    weights = rng.integers(1, 4, rows) if seed % 2 else np.ones(rows)

    model = glm("y ~ a + b + c + g + a:g + offset(o)", loans, link=link, weights=weights if seed % 2 else None)
    oracle = sm.GLM(loans["y"].astype(float), matrix, FAMILIES[link], loans["o"], var_weights=weights)
    expected = oracle.fit(tol=1e-11, maxiter=300, tol_criterion="params")
    np.testing.assert_allclose(model.params / model.bse, expected.tvalues, atol=1e-5)
    np.testing.assert_allclose(model.bse, expected.bse, rtol=1e-6)
    assert (model.deviance, model.null_deviance) == pytest.approx((expected.deviance, expected.null_deviance), rel=1e-8)
    np.testing.assert_allclose(model.deviance_residuals, expected.resid_deviance, atol=1e-5)


@pytest.mark.parametrize("link", LINKS)
def test_the_table_of_a_link_equals_scipy_within_and_beyond_it(link):
    distribution = DISTRIBUTIONS[link]
    eta = np.random.default_rng(0).uniform(-35, 5 if link == "cloglog" else 35, 20_000)
    log_p, log_q, log_density = distribution.logcdf(eta), distribution.logsf(eta), distribution.logpdf(eta)
    for happened, expected in ((True, log_p), (False, log_q)):
        terms = row_terms(OUR_LINKS[link], eta, np.full(len(eta), happened))
        np.testing.assert_allclose(terms.log_likelihood, expected, rtol=1e-12, atol=1e-16)
        np.testing.assert_allclose(np.abs(terms.score), np.exp(log_density - expected), rtol=1e-11, atol=1e-15)
        np.testing.assert_allclose(terms.information, np.exp(2 * log_density - log_p - log_q), rtol=1e-11, atol=1e-14)


def _deviance(beta, matrix, event, link):
    with np.errstate(all="ignore"):
        eta = matrix @ beta
        return -2 * np.where(event, DISTRIBUTIONS[link].logcdf(eta), DISTRIBUTIONS[link].logsf(eta)).sum()


@pytest.mark.parametrize("seed", range(6))
def test_heavy_tails_under_cloglog_reach_the_optimum(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(1.2, 400)
    event = rng.random(400) < 0.15 + 0.6 * (x > 0)  # far rows are not sure, which makes plain scoring zigzag
    matrix = np.column_stack([np.ones(400), x])
    best = optimize.minimize(_deviance, [-0.5, 0], (matrix, event, "cloglog"), "Nelder-Mead", tol=1e-11)
    model = glm("y ~ x", pd.DataFrame({"x": x, "y": event}), link="cloglog")
    assert model.deviance == pytest.approx(best.fun, rel=1e-9)


@pytest.mark.parametrize("link", LINKS)
def test_one_outlier_never_leaves_a_fit_worse_than_the_null(link):
    loans = book(60)
    loans.loc[0, ["rate", "default"]] = 1e7, 0
    model = glm("default ~ rate", loans, link=link)
    matrix = np.column_stack([np.ones(60), loans["rate"]])
    assert model.deviance <= model.null_deviance
    assert model.deviance == pytest.approx(_deviance(model.params.to_numpy(), matrix, loans["default"], link))


def test_the_later_of_two_twins_is_aliased():
    loans = book().assign(twin=lambda frame: 2 * frame["rate"] + 1)
    model = glm("default ~ rate + twin", loans)
    assert np.isnan(model.params["twin"])
    assert model.params["rate"] == pytest.approx(glm("default ~ rate", loans).params["rate"])
    assert "1 not defined because of singularities" in model.summary()


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("rows", [600, 80_000])
def test_a_level_without_defaults_is_named_and_bias_reduced(link, rows):
    loans = book(rows)
    loans.loc[loans.index[loans["default"] == 0][:6], "grade"] = "E"
    with pytest.warns(SeparationWarning, match=r"Quasi-complete separation: grade can predict 6 rows.*gradeE"):
        model = glm("default ~ grade", loans, link=link)
    assert "Firth" in model.summary()
    probability = model.predict({"grade": "E"}).item()
    assert probability == pytest.approx(0.5 / 7) if link == "logit" else 0.02 < probability < 0.2


@pytest.mark.parametrize("seed", range(40))
def test_separation_is_found_exactly_where_a_linear_program_finds_it(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows := rng.integers(12, 40), 3)).round(seed % 2)
    event = np.append([True, False], rng.logistic(size=rows - 2) < 3 * numbers[2:, 0])
    gains = np.column_stack([np.ones(rows), numbers]) * np.where(event, 1, -1)[:, None]
    separated = optimize.linprog(-gains.sum(axis=0), A_ub=-gains, b_ub=np.zeros(rows), bounds=(-1, 1)).fun < -1e-7
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        model = glm("y ~ .", pd.DataFrame(numbers, columns=list("abc")).assign(y=event), link=LINKS[seed % 3])
    assert (model.record.estimator == "firth") == separated

    # The last resort, which a fit seldom needs: here every row is a suspect, and only a few are taken at first.
    monkeypatch.setattr(separation, "_ROWS_PER_PROGRAM", 5)
    problem = model.spec.sample.problem(model.spec.layout)
    direction = separation._by_linear_program(problem, lambda _: (np.ones(rows, dtype=bool), True), np.eye(4))
    assert (direction is not None) == separated
    assert direction is None or (gains @ direction > -1e-6).all()


@pytest.mark.parametrize("link", LINKS[:3])
@pytest.mark.parametrize("seed", range(4))
def test_many_rare_levels_and_few_events_still_give_a_fit(seed, link):
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame(rng.lognormal(0, 1.5, (1500, 12)) * (rng.random((1500, 12)) < 0.3)).add_prefix("x")
    loans = loans.assign(a=rng.zipf(1.5, 1500) % 30, b=rng.zipf(1.5, 1500) % 20, y=rng.random(1500) < 0.015)
    with pytest.warns(SeparationWarning):
        model = glm("y ~ .", loans, link=link, categorical=["a", "b"])
    assert 0.015 / 2 < model.fitted_values.mean() < 0.015 * 4
