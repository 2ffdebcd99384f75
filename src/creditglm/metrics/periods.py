"""Whether a column stayed the same over the time in which the loans were made."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.evidence import Evidence
from creditglm.features.columns import Column
from creditglm.metrics.stability import Histogram, psi
from creditglm.sampling import quantile_edges, sampled_rows

_PERIODS, _MOST_ROWS = 4, 50_000
_LARGE_SHIFT = 0.25  # in PSI, by convention
_FADED = 0.4  # a period's share of the effect that the column has in the others
_BEYOND_CHANCE = 4.0  # standard errors


@dataclass(frozen=True)
class Stability:
    psi: float  # of the period that differs most from the others
    problem: str | None


class Periods:
    """Four stretches of time with equal numbers of loans, each of which is held against the other three."""

    def __init__(self, dates: pd.Series, evidence: Evidence) -> None:
        self._rows = rows = sampled_rows(len(dates), _MOST_ROWS)
        dates = dates.iloc[rows]
        days = ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy()
        periods = quantile_edges(days, _PERIODS).searchsorted(days)
        self._members = [periods == period for period in np.unique(periods)] if periods.any() else []
        self._names = [f"{dates[one].min():%Y-%m-%d} to {dates[one].max():%Y-%m-%d}" for one in self._members]
        self._bad = evidence.bad[rows]
        self._weights = np.ones(len(rows)) if evidence.worth is None else evidence.worth[rows]

    def stability(self, columns: list[Column], risk: Floats) -> Stability:
        """`risk` is what these columns tell of each row's log-odds of default."""
        largest, problem, risk = 0.0, None, risk[self._rows]
        binned = [Histogram.of(some).bins_of(some) for some in (column.take(self._rows) for column in columns)]
        for members, name in zip(self._members, self._names, strict=True):
            for bins in binned:
                counts = [np.bincount(bins[side], self._weights[side], bins.max() + 1) for side in (members, ~members)]
                df = np.count_nonzero(counts[0] + counts[1])
                by_chance = (df + _BEYOND_CHANCE * np.sqrt(2 * df)) * sum(1 / side.sum() for side in counts)
                if (shift := psi(*counts)) > max(_LARGE_SHIFT, by_chance, largest):
                    problem = f"its values from {name} are unlike the rest (PSI {shift:.2f})"
                largest = max(largest, shift)
            (own, own_variance), (other, other_variance) = (self._slope(risk, side) for side in (members, ~members))
            if own < _FADED * other and other - own > _BEYOND_CHANCE * np.sqrt(own_variance + other_variance):
                problem = problem or f"its effect fades or turns around from {name}"
        return Stability(largest, problem)

    def _slope(self, risk: Floats, rows: Mask) -> tuple[float, float]:
        """Of the log-odds of default on the risk, by one step from zero; and its variance."""
        weights, bad = self._weights[rows], self._bad[rows]
        centred, rate = risk[rows] - np.average(risk[rows], weights=weights), np.average(bad, weights=weights)
        information = rate * (1 - rate) * (weights @ centred**2)
        return (
            (float(weights * centred @ bad / information), float(1 / information))
            if information > 1e-9
            else (0.0, np.inf)
        )
