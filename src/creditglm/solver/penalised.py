"""L2, L1 and elastic-net logit fits. scikit-learn finds the optimum, and we check it."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse, special

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.solver.estimate import Estimate
from creditglm.solver.problem import Problem
from creditglm.study.options import Penalty

_VERIFIED = 1e-2  # how far a score may be from its optimal value, in its own standard deviations


def estimate_penalised(problem: Problem, penalty: Penalty, intercept: bool) -> Estimate:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    design = problem.design
    if problem.offset is not None or design.width == intercept:
        raise FitError("A penalised fit needs a predictor, and cannot have an offset. Change the formula.")
    weights = np.ones(len(problem)) if problem.weights is None else problem.weights
    matrix = design.to_sparse()
    means = matrix.T @ weights / problem.total_weight
    scales = np.ones(design.width)
    if penalty.scales_columns:
        is_numeric = np.isin(
            np.arange(design.width), [*design.dense_columns, *np.unique(design.cells[: len(design.values)])]
        )
        spreads = np.sqrt(np.maximum(matrix.power(2).T @ weights / problem.total_weight - means**2, 0))
        scales = np.where(is_numeric & (spreads > 1e-7 * np.abs(means)), spreads, 1.0)

    # The intercept is not penalised, so centring changes nothing but how fast the solver gets there.
    centres = np.zeros(design.width)
    if intercept:
        centres[design.dense_columns[1:]] = means[design.dense_columns[1:]]
    centred = replace(design, dense=design.dense - centres[design.dense_columns, None]).to_sparse()
    features = (centred @ sparse.diags_array(1 / scales))[:, int(intercept) :].tocsr()

    regression = LogisticRegression(
        C=penalty.C,
        l1_ratio=penalty.l1_share,
        fit_intercept=intercept,
        solver="saga" if penalty.l1_share else "newton-cholesky",
        tol=1e-7 if penalty.l1_share else 1e-12,
        max_iter=20_000 if penalty.l1_share else 200,
        random_state=0,
    )
    with warnings.catch_warnings():  # our own check below decides
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        regression.fit(features, problem.event, sample_weight=problem.weights)
    scaled = np.concatenate([regression.intercept_[: int(intercept)], regression.coef_[0]])
    _verify(centred @ sparse.diags_array(1 / scales), scaled, problem, weights, penalty, intercept)

    coefficients = scaled / scales
    coefficients[0] -= centres @ coefficients
    return Estimate(penalty.penalty, coefficients, covariance_root=None)


def _verify(
    matrix: sparse.csr_array, beta: Floats, problem: Problem, weights: Floats, penalty: Penalty, intercept: bool
) -> None:
    """The Karush-Kuhn-Tucker conditions."""
    probability = special.expit(matrix @ beta)
    strength = (np.arange(len(beta)) >= intercept) / penalty.C
    score = matrix.T @ (weights * (problem.event - probability)) - strength * (1 - penalty.l1_share) * beta
    threshold = strength * penalty.l1_share
    excess = np.where(beta == 0, np.abs(score) - threshold, np.abs(score - threshold * np.sign(beta)))
    spread = np.sqrt(matrix.power(2).T @ (weights * probability * (1 - probability)) + strength)
    if not (excess <= _VERIFIED * spread).all():
        raise FitError("The penalised fit did not reach its optimum. Set standardize to true, or lower C.")
