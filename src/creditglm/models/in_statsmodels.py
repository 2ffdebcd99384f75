"""A fit in statsmodels' terms. Importing this module imports statsmodels, which `glm` must not wait for."""

import numpy as np
import pandas as pd
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults, GLMResultsWrapper
from statsmodels.stats.sandwich_covariance import S_crosssection

from creditglm.arrays import Floats, Integers
from creditglm.errors import DataError, FitError
from creditglm.models.model import Model
from creditglm.solver.problem import Problem

_LINKS = {
    "logit": families.links.Logit,
    "probit": families.links.Probit,
    "cloglog": families.links.CLogLog,
    "cauchit": families.links.Cauchy,
}
_MOST_CELLS = 250_000_000  # two gigabytes
_CELLS_AT_A_TIME = 2_000_000


def binomial_glm(event: object, columns: object, link: str, offset: Floats | None, weights: Floats | None) -> GLM:
    """Weights are R's prior weights."""
    return GLM(event, columns, families.Binomial(_LINKS[link]()), offset=offset, var_weights=weights)


def glm_results(model: Model, problem: Problem, index: pd.Index) -> GLMResults:
    """At the model's estimates, without its aliased columns. statsmodels works out the covariance."""
    if model.record.estimator not in ("ml", "firth"):
        raise FitError("statsmodels' diagnostics do not hold for a penalised or smooth fit. Fit a plain formula.")
    if len(problem) * problem.design.width > _MOST_CELLS:
        raise FitError(f"statsmodels needs the whole design, and it has over {_MOST_CELLS:,} cells. Fit on a sample.")
    estimates = model.params.dropna()
    columns = pd.DataFrame(problem.design.to_sparse().toarray(), index, model.params.index.tolist())[
        estimates.index.tolist()
    ]
    event = pd.Series(problem.event.astype(float), index, name=model.record.outcome.column)
    glm, beta = binomial_glm(event, columns, model.link.name, problem.offset, problem.weights), estimates.to_numpy()
    glm.scaletype, glm.scale, glm.mu = None, 1.0, glm.predict(beta)  # which its own `fit` would set
    weighted = glm.exog * np.sqrt(glm.hessian_factor(beta, scale=1.0, observed=False))[:, None]
    root = np.linalg.inv(np.linalg.qr(weighted, mode="r"))
    results = GLMResults(glm, beta, root @ root.T, scale=1.0)
    results.method, results.converged, results.fit_history = "creditglm", True, {"iteration": 0}
    return GLMResultsWrapper(results)


def clustered_errors(model: Model, problem: Problem, groups: pd.Series) -> Floats:
    """The sandwich, with the small-sample factor of Stata and of R's vcovCL(type = "HC1"). NaN where aliased."""
    codes, distinct = pd.factorize(groups)
    if len(distinct) < 2 or codes.min() < 0:
        raise DataError(f'Clustering needs two or more values of "{groups.name}", and no blank. Name another column.')
    root, rows = model.covariance_root, len(problem)
    at_the_fit = binomial_glm(
        problem.event.astype(float), np.ones((rows, 1)), model.link.name, problem.predictor(model.beta), problem.weights
    )
    scores = at_the_fit.score_factor(np.zeros(1), scale=1.0)
    meat = np.zeros_like(root)
    for some in _whole_groups(codes, _CELLS_AT_A_TIME // len(root)):
        whitened = problem.design.take(some).to_sparse() @ root
        meat += S_crosssection(whitened * scores[some, None], codes[some] - codes[some[0]])
    factor = len(distinct) / (len(distinct) - 1) * (rows - 1) / (rows - model.params.count())
    return np.where(model.params.isna(), np.nan, np.sqrt(factor * np.einsum("ij,ij->i", root @ meat, root)))


def _whole_groups(codes: Integers, rows_at_a_time: int) -> list[Integers]:
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    return np.split(order, np.unique(ordered.searchsorted(ordered[::rows_at_a_time]))[1:])
