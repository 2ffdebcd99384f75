"""From a conditioned problem to an estimate that is verified, or to an error."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.errors import FitError
from creditglm.solver.conditioning import Conditioned, condition
from creditglm.solver.design import Design
from creditglm.solver.fisher import Checkpoint, descend, optimum
from creditglm.solver.likelihood import Firth, Likelihood, Ridge, spread_out
from creditglm.solver.linear import Factorised, factorised
from creditglm.solver.links import Link
from creditglm.solver.problem import Problem, Rows
from creditglm.solver.separation import Separation, find_separation
from creditglm.threads import single_threaded_blas

Estimator = Literal["ml", "firth", "l2", "l1", "elasticnet", "smooth"]
_LEAST_PIVOT_SHARE = 1e-11  # below this, rounding would show in the standard errors
_PILOT_TOLERANCE = 1.0
_PILOT_RIDGE = 0.1  # in pilot rows; more would overstate the information on reference levels, and cost passes
_THOROUGH_LOOKS = (3, 9, 27)
_DEVIANCE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Estimate:
    estimator: Estimator
    coefficients: Floats  # NaN where aliased
    covariance_root: Floats | None  # upper triangular R, with R R' the covariance; zero where aliased
    separation: Separation | None = None
    effective_parameters: float | None = None  # of a penalised fit, which are fewer than its coefficients

    @property
    def parameters(self) -> float:
        """How many figures were fitted: the effective number if there is a penalty, and otherwise their count."""
        if self.effective_parameters is None:
            return float(np.count_nonzero(~np.isnan(self.coefficients)))
        return self.effective_parameters


def estimate(conditioned: Conditioned, link: Link, guess: Floats | None = None) -> Estimate:
    """Maximum likelihood, or Firth's penalised likelihood where that has no finite answer."""
    problem, kept = conditioned.problem, conditioned.kept
    if not kept.any():
        raise FitError("Every column of the design is zero. Add an intercept, or a predictor that varies.")
    with single_threaded_blas():
        likelihood = Likelihood(problem, link, kept)
        start, factor = _start(conditioned, likelihood, guess)
        for count, reached in enumerate(descend(likelihood, start, factor=factor), start=1):
            # A fit that runs away in many directions at once may never converge, so that cannot be waited for.
            thorough = reached.converged or count in _THOROUGH_LOOKS
            separation = find_separation(conditioned, likelihood, start, reached, thorough)
            if separation or reached.converged:
                break
        if separation:
            firth = Firth(problem, link, kept)
            reached = optimum(firth, _best_on_the_way(firth, start, separation.restart[kept]))
    _refuse_undetermined(reached)

    root = spread_out(reached.factor.inverse_root(), kept)
    coefficients = np.where(kept, conditioned.to_original(likelihood.spread(reached.point.beta)), np.nan)
    return Estimate("firth" if separation else "ml", coefficients, conditioned.to_original(root), separation)


def least_deviance(conditioned: Conditioned, link: Link, guess: Floats | None = None) -> float:
    """The deviance that maximum likelihood reaches or, under separation, approaches."""
    with single_threaded_blas():
        likelihood = Likelihood(conditioned.problem, link, conditioned.kept)
        start, factor = _start(conditioned, likelihood, guess)
        return optimum(likelihood, start, _DEVIANCE_TOLERANCE, factor).point.objective


def null_deviance(problem: Rows, link: Link, intercept: bool) -> float:
    """As in R: the null model keeps the offset, and has an intercept only if the model has one."""
    if intercept and problem.sample.offset is None:
        rate = problem.event_rate
        return float(-2 * problem.total_weight * (rate * np.log(rate) + (1 - rate) * np.log1p(-rate)))
    null = problem.changed(_with_only_an_intercept)
    if intercept:
        return least_deviance(condition(null), link)
    return Likelihood(null, link, np.ones(1, dtype=bool)).objective(np.zeros(1))


def _with_only_an_intercept(problem: Problem) -> Problem:
    return replace(problem, design=Design.of_dense([np.ones(len(problem))]))


def _best_on_the_way(firth: Firth, start: Floats, reached: Floats) -> Floats:
    """The plain fit may have left rows too deep in a tail for the penalty to be computed."""
    best, least = start, np.inf
    for halvings in range(12):
        beta = start + (reached - start) / 2**halvings
        objective = firth.objective(beta)
        if objective > least:
            break
        best, least = beta, objective
    return best if np.isfinite(least) else start


def _refuse_undetermined(checkpoint: Checkpoint) -> None:
    assert checkpoint.point.information is not None
    diagonal = checkpoint.point.information.diagonal()
    if not ((diagonal > 0) & (checkpoint.factor.pivots > _LEAST_PIVOT_SHARE * diagonal)).all():
        raise FitError(
            "The data do not determine the coefficients: some columns nearly repeat each other, or one "
            "extreme row outweighs the rest. Drop a column, write powers with poly(), or cap with pmin()."
        )


def _start(conditioned: Conditioned, likelihood: Likelihood, guess: Floats | None) -> tuple[Floats, Factorised | None]:
    """The caller's guess if it beats a flat start, or else the pilot sample's fit; with the pilot's information."""
    flat, pilot = flat_start(conditioned.problem.sample, likelihood.link, likelihood.kept), conditioned.pilot
    judge = likelihood
    if pilot:
        judge = Ridge(pilot, likelihood.link, likelihood.kept, flat, _PILOT_RIDGE * pilot.mean_weight)
    if guess is not None:
        offered = judge.at(conditioned.from_original(np.nan_to_num(guess))[likelihood.kept], pilot is not None)
        if offered.objective < judge.objective(flat):
            return offered.beta, None if offered.information is None else factorised(offered.information)
    if pilot is None:
        return flat, None
    reached = optimum(judge, flat, _PILOT_TOLERANCE)
    return reached.point.beta, reached.factor


def flat_start(problem: Problem, link: Link, kept: Mask) -> Floats:
    """The overall event rate for every row, if the first column is an intercept; otherwise zero."""
    design = problem.design
    start = np.zeros(design.width)
    if len(design.dense) and design.dense[0, 0] != 0 and (design.dense[0] == design.dense[0, 0]).all():
        level = link.predictor(np.array(problem.event_rate))
        offset = 0 if problem.offset is None else np.median(problem.offset)
        start[design.dense_columns[0]] = (level - offset) / design.dense[0, 0]
    return start[kept]
