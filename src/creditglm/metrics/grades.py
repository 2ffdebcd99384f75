"""Rating grades, and the tests of each grade's PD."""

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Floats, Integers
from creditglm.metrics.calibration import default_rates
from creditglm.metrics.scored import Scored
from creditglm.sampling import quantile_edges
from creditglm.study.decisions import Grades

Scale = dict[str, float]  # each grade's highest PD, rising to 1


def rating_scale(rule: Grades, training_pds: Floats) -> Scale:
    if rule.scale:
        return rule.scale
    edges = np.unique([float(f"{edge:.3g}") for edge in quantile_edges(training_pds, rule.count)])
    return {str(place): float(edge) for place, edge in enumerate([*edges[edges < 1], 1.0], start=1)}


def grade_places(scale: Scale, pds: Floats) -> Integers:
    return np.searchsorted(list(scale.values())[:-1], pds)


def grade_tests(scored: Scored, scale: Scale, odds_factor: float = 1.0) -> pd.DataFrame:
    """Both tests are one-sided: a small p-value says that the grade's PD is too low.

    Rows are graded by their recalibrated PDs, and tested at the default rate of the sample they are from.
    """
    places = grade_places(scale, scored.recalibrated(odds_factor).pd)
    table = grade_p_values(default_rates(scored, places, len(scale)))
    table.insert(0, "highest_pd", list(scale.values()))
    return table.set_axis(pd.Index(scale, name="grade"))


def grade_p_values(rates: pd.DataFrame) -> pd.DataFrame:
    """With the tests of each line's `rows`, `defaults` and `mean_pd`."""
    from statsmodels.stats.proportion import binom_test  # `glm` must not wait for it

    defaults, rows, pds = rates["defaults"], rates["rows"], rates["mean_pd"]
    return rates.assign(
        binomial_p=binom_test(defaults.round(), rows.round(), pds, "larger") if len(rates) else np.nan,
        jeffreys_p=special.betainc(defaults + 0.5, rows - defaults + 0.5, pds),
    )


def herfindahl(rows_by_grade: pd.Series) -> float:
    """From 1 / grades, when they are evenly filled, to 1, when one has every row."""
    return float(((rows_by_grade / rows_by_grade.sum()) ** 2).sum())
