"""Deviances and what follows from them."""

import math
from functools import partial

import numpy as np
from pydantic import Field
from scipy import special

from creditglm.arrays import Floats, Mask
from creditglm.frozen import Frozen
from creditglm.sampling import exact_quantiles
from creditglm.solver.estimate import Estimate, null_deviance
from creditglm.solver.kernels import compiled, read_only
from creditglm.solver.links import Link
from creditglm.solver.problem import Problem, Rows
from creditglm.solver.row_terms import row_terms
from creditglm.threads import for_each_block


class FitStatistics(Frozen):
    rows: int
    events: int
    total_weight: float
    null_deviance: float
    residual_deviance: float
    df_null: int
    df_residual: int | float | None  # effective, with smooth terms; a penalised fit has no count of parameters
    tjur_r2: float  # the events' mean probability less the other rows'
    residual_quantiles: tuple[float, ...] = Field(min_length=5, max_length=5)

    def metrics(self) -> dict[str, float]:
        """Every figure by name; NaN where it is not defined."""
        null, residual = self.null_deviance, self.residual_deviance
        df_residual = math.nan if self.df_residual is None else self.df_residual
        parameters, lr_df = self.rows - df_residual, self.df_null - df_residual
        cox_snell = -math.expm1(min((residual - null) / self.total_weight, 700))
        return {
            "null_deviance": null,
            "residual_deviance": residual,
            "df_null": self.df_null,
            "df_residual": df_residual,
            "aic": residual + 2 * parameters,
            "bic": residual + math.log(self.rows) * parameters,
            "lr_statistic": null - residual,
            "lr_df": lr_df,
            "lr_p_value": chi_square_p(null - residual, lr_df),
            "mcfadden_r2": 1 - residual / null,
            "mcfadden_adjusted_r2": 1 - (residual + 2 * parameters) / null,
            "cox_snell_r2": cox_snell,
            "nagelkerke_r2": cox_snell / -math.expm1(-null / self.total_weight),
            "tjur_r2": self.tjur_r2,
        }


def chi_square_p(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, max(statistic, 0))) if df > 0 else math.nan


def deviance_residuals(problem: Problem, link: Link, beta: Floats) -> Floats:
    return _residuals_and_hits(problem, link, beta)[0]


def fit_statistics(problem: Rows, link: Link, estimate: Estimate, intercept: bool) -> FitStatistics:
    summarise = partial(_summary, link, np.nan_to_num(estimate.coefficients))
    deviance, hits, by_part = problem.total(summarise)
    [quantiles] = by_part if len(by_part) == 1 else summarise(problem.typical)[2]  # a sample gives the middle three
    parameters = int(np.count_nonzero(~np.isnan(estimate.coefficients)))
    return FitStatistics(
        rows=len(problem),
        events=problem.events,
        total_weight=problem.total_weight,
        null_deviance=null_deviance(problem, link, intercept),
        residual_deviance=deviance,
        df_null=len(problem) - intercept,
        df_residual=None if estimate.covariance_root is None else len(problem) - parameters,
        tjur_r2=(hits[0] / problem.event_rate + hits[1] / (1 - problem.event_rate)) / problem.total_weight - 1,
        residual_quantiles=(np.min(by_part), *quantiles[1:-1], np.max(by_part)),
    )


def _summary(link: Link, beta: Floats, problem: Problem) -> tuple[float, Floats, list[list[float]]]:
    residuals, hits = _residuals_and_hits(problem, link, beta)
    quartiles = exact_quantiles(residuals, (0.25, 0.5, 0.75))
    return float(np.einsum("i,i", residuals, residuals)), hits, [[residuals.min(), *quartiles, residuals.max()]]


def _residuals_and_hits(problem: Problem, link: Link, beta: Floats) -> tuple[Floats, Floats]:
    """The second is the summed probability of the true outcome, for events and for the other rows."""
    residuals = problem.predictor(beta)  # each block is then overwritten
    event, weights = read_only(problem.event, problem.weights)

    def fill(block: slice) -> Floats:
        logs = row_terms(link, residuals[block], event[block], False).log_likelihood
        return _fill_residuals(logs, np.exp(logs), event[block], weights[block], residuals[block])

    return residuals, np.sum(for_each_block(fill, len(problem)), axis=0)


@compiled
def _fill_residuals(logs: Floats, likelihoods: Floats, event: Mask, weights: Floats, residuals: Floats) -> Floats:
    of_events, of_all = 0.0, 0.0
    for row in range(len(logs)):
        weight = weights[row] if len(weights) else 1.0
        residuals[row] = math.sqrt(abs(logs[row]) * 2 * weight) * (2 * event[row] - 1)
        of_events, of_all = of_events + likelihoods[row] * weight * event[row], of_all + likelihoods[row] * weight
    return np.array([of_events, of_all - of_events])
