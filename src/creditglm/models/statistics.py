"""Deviances and what follows from them."""

import math

import numpy as np
from scipy import special

from creditglm.arrays import Floats
from creditglm.frozen import Frozen
from creditglm.solver.blocks import for_each_block
from creditglm.solver.estimate import Estimate, null_deviance
from creditglm.solver.likelihood import row_terms
from creditglm.solver.links import Link
from creditglm.solver.problem import Problem


class FitStatistics(Frozen):
    rows: int
    events: int
    total_weight: float
    null_deviance: float
    residual_deviance: float
    df_null: int
    df_residual: int | None  # a penalised fit has no count of parameters
    tjur_r2: float  # the events' mean probability less the other rows'
    residual_quantiles: tuple[float, float, float, float, float]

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


def deviance_residuals(problem: Problem, link: Link, eta: Floats) -> Floats:
    residuals = np.empty(len(problem))

    def fill(block: slice) -> None:
        deviances = -2 * row_terms(link, eta[block], problem.event[block]).log_likelihood
        residuals[block] = np.sqrt(np.abs(deviances)) * (2.0 * problem.event[block] - 1)

    for_each_block(fill, len(problem))
    return residuals if problem.weights is None else residuals * np.sqrt(problem.weights)


def fit_statistics(problem: Problem, link: Link, estimate: Estimate, intercept: bool) -> FitStatistics:
    eta = problem.predictor(np.nan_to_num(estimate.coefficients))
    residuals = np.sort(deviance_residuals(problem, link, eta))
    places = np.linspace(0, len(residuals) - 1, 5)
    below, above = residuals[np.floor(places).astype(int)], residuals[np.ceil(places).astype(int)]

    weighted = link.probability(eta) * (1 if problem.weights is None else problem.weights)
    among_events, rate = np.sum(weighted * problem.event), problem.event_rate
    parameters = int(np.count_nonzero(~np.isnan(estimate.coefficients)))
    return FitStatistics(
        rows=len(problem),
        events=int(np.count_nonzero(problem.event)),
        total_weight=problem.total_weight,
        null_deviance=null_deviance(problem, link, intercept),
        residual_deviance=float(np.sum(residuals**2)),
        df_null=len(problem) - intercept,
        df_residual=None if estimate.covariance_root is None else len(problem) - parameters,
        tjur_r2=(among_events / rate - (weighted.sum() - among_events) / (1 - rate)) / problem.total_weight,
        residual_quantiles=tuple(below + (above - below) * (places % 1)),
    )
