"""L2, L1 and elastic-net logit fits, with the objective of scikit-learn's LogisticRegression.

As in glmnet, each step solves the penalised least-squares problem that the information poses. So the rows are
passed over a few times only, and scikit-learn's coordinate descent works on a square as wide as the design.
"""

import threading
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.solver.estimate import Estimate
from creditglm.solver.fisher import damped_factor
from creditglm.solver.likelihood import Likelihood, Point
from creditglm.solver.links import LINKS
from creditglm.solver.problem import Problem, Rows
from creditglm.study.options import Penalty
from creditglm.threads import single_threaded_blas

# How far a score may be from its optimal value, in its own standard deviations: to stop, and to count at all.
_REACHED, _VERIFIED = 1e-6, 1e-2
_MOST_STEPS, _MOST_HALVINGS = 60, 40
_PRODUCTS_PER_STEP = 200_000_000
_ONE_AT_A_TIME = threading.Lock()  # the filters of warnings belong to the whole process
_DAMPING = 1e-10  # the columns of a factor's levels add up to the intercept's


def estimate_penalised(problem: Rows, penalty: Penalty, intercept: bool) -> Estimate:
    design = problem.sample.design
    if problem.sample.offset is not None or design.width == intercept:
        raise FitError("A penalised fit needs a predictor, and cannot have an offset. Change the formula.")
    means = problem.totals_by_column / problem.total_weight
    scales = np.ones(design.width)
    if penalty.scales_columns:
        numeric = [*design.dense_columns, *np.unique(design.cells[: len(design.values)])]
        spreads = np.sqrt(np.maximum(problem.total(_column_squares) / problem.total_weight - means**2, 0))
        scales = np.where(np.isin(np.arange(design.width), numeric) & (spreads > 1e-7 * np.abs(means)), spreads, 1.0)

    # The intercept is not penalised, so centring changes nothing but the rounding.
    centres = np.zeros(design.width)
    if intercept:
        centres[design.dense_columns[1:]] = means[design.dense_columns[1:]]
    centred = problem.changed(partial(_centred, centres[design.dense_columns, None]))
    with single_threaded_blas():
        objective = _Objective(centred, scales, penalty, int(intercept))
        point = objective.optimum()
        parameters = objective.effective_parameters(point)
    coefficients = point.beta / scales
    coefficients[0] -= centres @ coefficients
    return Estimate(penalty.penalty, coefficients, covariance_root=None, effective_parameters=parameters)


def _column_squares(problem: Problem) -> Floats:
    return problem.design.gram(problem.row_weights).diagonal()


def _centred(centres: Floats, problem: Problem) -> Problem:
    return replace(problem, design=replace(problem.design, dense=problem.design.dense - centres))


class _Objective:
    """Half the deviance plus the penalty, in coefficients of the scaled columns. The first `free` have no penalty."""

    def __init__(self, problem: Rows, scales: Floats, penalty: Penalty, free: int) -> None:
        self._likelihood = Likelihood(problem, LINKS["logit"], np.ones(len(scales), dtype=bool))
        self._scales, self._free = scales, free
        self._l1, self._l2 = penalty.l1_share / penalty.C, (1 - penalty.l1_share) / penalty.C
        design = problem.sample.design
        full_slots = (cells for cells in design.cells[len(design.values) :] if cells.max() < design.width)
        self._factors = [np.flatnonzero(np.bincount(cells)) for cells in full_slots] if free else []

    def optimum(self) -> Point:
        beta = np.zeros(len(self._scales))
        beta[: self._free] = self._likelihood.link.predictor(np.array(self._likelihood.problem.event_rate))
        point = self._at(beta)
        for _ in range(_MOST_STEPS):
            if self._excess(point) < _REACHED:
                break
            point = self._halve_until_better(point, self._shifted(self._target(point)) - point.beta)
        if not self._excess(point) < _VERIFIED:
            raise FitError("The penalised fit did not reach its optimum. Set standardize to true, or lower C.")
        return point

    def effective_parameters(self, point: Point) -> float:
        """Return the trace of the hat matrix, over the coefficients that are not zero (Zou and Hastie, 2005)."""
        assert point.information is not None
        used = np.flatnonzero((point.beta != 0) | (np.arange(len(point.beta)) < self._free))
        information = point.information[np.ix_(used, used)]
        ridge = self._l2 * (used >= self._free) + _DAMPING * information.diagonal()
        return float(len(used) - damped_factor(information + np.diag(ridge)).inverse().diagonal() @ ridge)

    def _at(self, beta: Floats) -> Point:
        scales = self._scales
        point = self._likelihood.at(beta / scales, with_information=True)
        assert point.information is not None
        objective = point.objective / 2 + self._cost(beta[self._free :])
        information = point.information / np.outer(scales, scales)
        return replace(point, beta=beta, objective=objective, score=point.score / scales, information=information)

    def _cost(self, effects: Floats) -> float:
        return float(self._l1 * np.abs(effects).sum() + self._l2 / 2 * (effects @ effects))

    def _halve_until_better(self, point: Point, step: Floats) -> Point:
        trials = (self._at(point.beta + step / 2**halvings) for halvings in range(_MOST_HALVINGS))
        return next((trial for trial in trials if trial.objective <= point.objective + point.rounding), point)

    def _target(self, point: Point) -> Floats:
        """The optimum, were the deviance quadratic. The intercept is solved for, and follows the others."""
        assert point.information is not None
        free, information, score = self._free, point.information, point.score
        pivot = information.diagonal()[:free, None]
        regression = information[:free, free:] / pivot
        curvature = information[free:, free:] - information[free:, :free] @ regression
        curvature[np.diag_indices(len(curvature))] += _DAMPING * information.diagonal()[free:]
        effects = point.beta[free:]
        pull = curvature @ effects + score[free:] - score[:free] @ regression
        curvature[np.diag_indices(len(curvature))] += self._l2
        found = _lasso(curvature, pull, self._l1, effects) if self._l1 else damped_factor(curvature).solve(pull)
        return np.append(point.beta[:free] + score[:free] / pivot[:, 0] - regression @ (found - effects), found)

    def _shifted(self, beta: Floats) -> Floats:
        """All levels of a factor can move against the intercept, which changes the penalty alone.

        Coordinate descent would creep along that way, so the best place on it is worked out.
        """
        for columns in self._factors:
            effects = beta[columns]
            between_kinks = effects.mean() + self._l1 / (self._l2 or np.inf) * np.linspace(-1, 1, len(effects) + 1)
            shifts = np.array([*effects, *between_kinks])
            costs = np.array([self._cost(effects - by) for by in shifts])
            shift = shifts[costs <= costs.min() * (1 + 1e-14)].min()  # the lasso can have a stretch of equal ones
            beta[columns] -= shift
            beta[0] += shift
        return beta

    def _excess(self, point: Point) -> float:
        """By how much the Karush-Kuhn-Tucker conditions are missed."""
        assert point.information is not None
        beta, is_penalised = point.beta, np.arange(len(point.beta)) >= self._free
        score, threshold = point.score - is_penalised * self._l2 * beta, is_penalised * self._l1
        excess = np.where(beta == 0, np.abs(score) - threshold, np.abs(score - threshold * np.sign(beta)))
        return float((excess / np.sqrt(point.information.diagonal() + self._l1 + self._l2)).max())


def _lasso(curvature: Floats, pull: Floats, l1: float, start: Floats) -> Floats:
    """The b that minimises b' curvature b / 2 - pull' b + l1 |b|."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lasso_path

    root, size = damped_factor(curvature).upper, len(pull)
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # our own check decides
        found = lasso_path(
            root,
            solve_triangular(root, pull, trans="T"),
            alphas=[l1 / size],
            precompute=True,
            coef_init=start.copy(),
            max_iter=int(np.clip(_PRODUCTS_PER_STEP // size**2, 20, 20_000)),
            tol=1e-12,
        )[1][:, 0]

    # Descent finds which coefficients are zero long before it finds the others.
    used, signs = np.flatnonzero(found), np.sign(found[found != 0])
    if len(used):
        exact = damped_factor(curvature[np.ix_(used, used)]).solve(pull[used] - l1 * signs)
        found[used] = exact if (np.sign(exact) == signs).all() else found[used]
    return found
