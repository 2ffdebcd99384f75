"""Choose a few columns for a drafted formula."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Mask
from creditglm.errors import FitError
from creditglm.metrics.screening import MOST_ROWS, crossed_rates
from creditglm.sampling import evenly_spaced
from creditglm.solver.conditioning import condition
from creditglm.solver.design import Design
from creditglm.solver.estimate import least_deviance
from creditglm.solver.links import LINKS
from creditglm.solver.problem import Problem

_TWINS = 0.7  # two noisy readings of one thing would both gain, and then fight over it
_LEAST_GAIN = 4.0  # in deviance; about what chance gives one column in twenty


def strongest_together(frame: pd.DataFrame, event: Mask, most: int) -> list[str]:
    """Forward selection on the log-odds of each column's rates, so one that repeats another adds nothing."""
    rows = evenly_spaced(len(frame), MOST_ROWS)
    if (event := event[rows]).all() or not event.any():
        return []
    prior_rows = 2 / min(event.mean(), 1 - event.mean())
    flat = special.logit(
        crossed_rates(pd.Series(np.zeros(len(event))), event, prior_rows)
    )  # the halves differ by chance
    log_odds = {name: special.logit(crossed_rates(frame[name].iloc[rows], event, prior_rows)) - flat for name in frame}
    chosen: list[str] = []

    def deviance_with(name: str) -> float:
        design = Design.of_dense([np.ones(len(event)), *(log_odds[one] for one in (*chosen, name))])
        with suppress(FitError):
            return least_deviance(condition(Problem(design, event)), LINKS["logit"])
        return np.inf

    reached = np.inf
    twins = pd.DataFrame(log_odds).corr().abs() > _TWINS
    while len(chosen) < most and (
        left := [name for name in log_odds if name not in chosen and not twins[name][chosen].any()]
    ):
        deviance, best = min((deviance_with(name), name) for name in left)
        if deviance > reached - _LEAST_GAIN:
            break
        chosen, reached = [*chosen, best], deviance
    return chosen
