"""L2, L1 and elastic-net logit fits. scikit-learn finds the optimum, and we check it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.solver.estimate import Estimate
from creditglm.solver.problem import Problem
from creditglm.study.options import Penalty

_VERIFIED = 1e-2  # how far a score may be from its optimal value, in its own standard deviations
_ENTRIES_PER_ROUND = 30_000_000  # SAGA is slow to see that it has arrived, so we check it in ever longer rounds
_MOST_ROUNDS = 7


def estimate_penalised(problem: Problem, penalty: Penalty, intercept: bool) -> Estimate:
    design = problem.design
    if problem.offset is not None or design.width == intercept:
        raise FitError("A penalised fit needs a predictor, and cannot have an offset. Change the formula.")
    weights = np.ones(len(problem)) if problem.weights is None else problem.weights
    means = design.totals(weights) / problem.total_weight
    scales = np.ones(design.width)
    if penalty.scales_columns:
        numeric = [*design.dense_columns, *np.unique(design.cells[: len(design.values)])]
        spreads = np.sqrt(np.maximum(design.gram(weights).diagonal() / problem.total_weight - means**2, 0))
        scales = np.where(np.isin(np.arange(design.width), numeric) & (spreads > 1e-7 * np.abs(means)), spreads, 1.0)

    # The intercept is not penalised, so centring changes nothing but how fast the solver gets there.
    centres = np.zeros(design.width)
    if intercept:
        centres[design.dense_columns[1:]] = means[design.dense_columns[1:]]
    centred = replace(design, dense=design.dense - centres[design.dense_columns, None])
    matrix = centred.to_sparse() @ sparse.diags_array(1 / scales)
    coefficients = _Objective(matrix, problem, weights, penalty, intercept).optimum() / scales
    coefficients[0] -= centres @ coefficients
    return Estimate(penalty.penalty, coefficients, covariance_root=None)


@dataclass(frozen=True)
class _Objective:
    matrix: sparse.csr_array
    problem: Problem
    weights: Floats
    penalty: Penalty
    intercept: bool

    def optimum(self) -> Floats:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        share, features = self.penalty.l1_share, self.matrix[:, int(self.intercept) :].tocsr()
        regression = LogisticRegression(
            C=self.penalty.C,
            l1_ratio=share,
            fit_intercept=self.intercept,
            solver="saga" if share else "newton-cholesky",
            tol=1e-7 if share else 1e-12,
            max_iter=max(_ENTRIES_PER_ROUND // self.matrix.nnz, 40),
            warm_start=True,
            random_state=0,
        )
        for _ in range(_MOST_ROUNDS if share else 1):
            with warnings.catch_warnings():  # our own check decides
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.simplefilter("ignore", RuntimeWarning)
                regression.fit(features, self.problem.event, sample_weight=self.problem.weights)
            beta = np.concatenate([regression.intercept_[: int(self.intercept)], regression.coef_[0]])
            if self.intercept and share:
                self._settle(beta)
                regression.intercept_[0], regression.coef_[0] = beta[0], beta[1:]
            if self._is_optimal(beta):
                return beta
            regression.max_iter *= 2
        raise FitError("The penalised fit did not reach its optimum. Set standardize to true, or lower C.")

    def _settle(self, beta: Floats) -> None:
        """Make the two moves on which SAGA would spend nearly all its time."""
        residuals, variances = self._row_terms(beta)
        beta[0] += residuals.sum() / variances.sum()
        # All levels of a factor can move against the intercept, which changes the penalty alone.
        design, share = self.problem.design, self.penalty.l1_share
        for columns in (np.unique(cells) for cells in design.cells[len(design.values) :] if cells.max() < design.width):
            effects = beta[columns]
            between_kinks = effects.mean() + share / (1 - share or np.inf) * np.linspace(-1, 1, len(effects) + 1)
            shifts = np.append(effects, between_kinks)
            costs = [
                share * np.abs(effects - by).sum() + (1 - share) / 2 * np.sum((effects - by) ** 2) for by in shifts
            ]
            beta[columns] -= (best := shifts[np.argmin(costs)])
            beta[0] += best

    def _is_optimal(self, beta: Floats) -> bool:
        """The Karush-Kuhn-Tucker conditions."""
        residuals, variances = self._row_terms(beta)
        strength = (np.arange(len(beta)) >= self.intercept) / self.penalty.C
        score = self.matrix.T @ residuals - strength * (1 - self.penalty.l1_share) * beta
        threshold = strength * self.penalty.l1_share
        excess = np.where(beta == 0, np.abs(score) - threshold, np.abs(score - threshold * np.sign(beta)))
        return bool((excess <= _VERIFIED * np.sqrt(self.matrix.power(2).T @ variances + strength)).all())

    def _row_terms(self, beta: Floats) -> tuple[Floats, Floats]:
        probability = special.expit(self.matrix @ beta)
        return self.weights * (self.problem.event - probability), self.weights * probability * (1 - probability)
