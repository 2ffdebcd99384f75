"""Whether PDs are the rates at which loans default. All of it is about default, whichever the event is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from creditglm.errors import FitError
from creditglm.metrics.normal import Estimated, two_sided_p
from creditglm.metrics.scored import Scored
from creditglm.sampling import quantile_edges
from creditglm.solver.conditioning import condition
from creditglm.solver.design import Design
from creditglm.solver.estimate import estimate
from creditglm.solver.links import LINKS
from creditglm.solver.problem import Problem

_EXTREME = 1e-12
_GROUPS = 10


@dataclass(frozen=True)
class Calibration:
    """With perfect PDs the intercept is 0 and the slope 1, and no p-value is small."""

    intercept: Estimated  # of a logit fit with the PDs' log-odds as its offset
    slope: Estimated  # of a logit fit on those log-odds; NaN if they do not vary
    spiegelhalter_z: float
    hosmer_lemeshow: float
    hosmer_lemeshow_p: float

    @property
    def spiegelhalter_p(self) -> float:
        return float(two_sided_p(self.spiegelhalter_z))

    def metrics(self) -> dict[str, float]:
        return {
            "calibration_intercept": self.intercept.value,
            "calibration_slope": self.slope.value,
            "spiegelhalter_p": self.spiegelhalter_p,
            "hosmer_lemeshow_p": self.hosmer_lemeshow_p,
        }


def calibration(scored: Scored) -> Calibration:
    pds, weights = np.clip(scored.pd, _EXTREME, 1 - _EXTREME), scored.effective_weights
    log_odds, ones = special.logit(pds), np.ones(len(pds))
    tilt = scored.weights * (1 - 2 * pds)
    spread = np.sqrt(np.sum(scored.squared_weights * (1 - 2 * pds) ** 2 * pds * (1 - pds)))

    groups = calibration_curve(scored)
    variances = groups["rows"] * groups["mean_pd"] * (1 - groups["mean_pd"])
    statistic = float(((groups["rows"] * (groups["default_rate"] - groups["mean_pd"])) ** 2 / variances).sum())
    return Calibration(
        intercept=_last_coefficient(Problem(Design.of_dense([ones]), scored.bad, weights, log_odds)),
        slope=_last_coefficient(Problem(Design.of_dense([ones, log_odds]), scored.bad, weights)),
        spiegelhalter_z=float(tilt @ (scored.bad - pds) / spread) if spread else np.nan,
        hosmer_lemeshow=statistic,
        # These rows were not fitted on, so no degrees of freedom are lost.
        hosmer_lemeshow_p=float(special.chdtrc(len(groups), statistic)),
    )


def calibration_curve(scored: Scored) -> pd.DataFrame:
    """Mean PD and default rate in tenths of the rows; tied rows stay together."""
    groups = np.searchsorted(quantile_edges(scored.of_typical_rows(scored.pd), _GROUPS), scored.pd)
    return default_rates(scored, groups, _GROUPS).query("rows > 0")


def default_rates(scored: Scored, groups: np.ndarray, count: int) -> pd.DataFrame:
    rows, defaults, expected = (
        pd.Series(np.bincount(groups, scored.effective_weights * amounts, count))
        for amounts in (1, scored.bad, scored.pd)
    )
    return pd.DataFrame(
        {"rows": rows, "defaults": defaults, "mean_pd": expected / rows, "default_rate": defaults / rows}
    )


def _last_coefficient(problem: Problem) -> Estimated:
    try:
        found = estimate(condition(problem), LINKS["logit"])
    except FitError:
        return Estimated(np.nan, np.nan)
    assert found.covariance_root is not None
    return Estimated(float(found.coefficients[-1]), float(np.linalg.norm(found.covariance_root[-1])))
