"""Tell whether a whole column is in other units than in training, as fractions are for percentages.

No single row can show that: a debt ratio of 0.4 is a possible percentage. Many of them together are not.
"""

from typing import Literal

import numpy as np
from scipy import special

from creditglm.arrays import Floats
from creditglm.frozen import Frozen
from creditglm.sampling import sampled_rows

_MOST_VALUES = 20_000
_SHARES = np.array([0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99])
_COMPARED = [2, 4, 6]  # the tenth, the median and the ninetieth
_LEAST_TRAINING_VALUES = 30
_LEAST_FACTOR = 5.0  # a book drifts by less, and units differ by 10, 12, 100 or 1,000
_CHANCE = 1e-5


class Scale(Frozen):
    """Percentiles of a column's sizes, to three digits. Zeros are left out: they are the same in any unit."""

    percentiles: tuple[float, ...]

    @classmethod
    def of(cls, numbers: Floats) -> Scale | None:
        """None where there are too few values to tell."""
        if len(sizes := sizes_of(numbers)) < _LEAST_TRAINING_VALUES:
            return None
        found = sizes[(_SHARES * (len(sizes) - 1)).round().astype(int)]
        return cls(percentiles=tuple(float(f"{size:.3g}") for size in found))

    def difference(self, numbers: Floats) -> str | None:
        """Such as "about 100 times smaller", if the numbers are so throughout and beyond chance."""
        if not len(sizes := sizes_of(numbers)):
            return None
        places, known = _SHARES[_COMPARED] * (len(sizes) - 1), np.take(self.percentiles, _COMPARED)
        if (sizes[np.floor(places).astype(int)] >= known * _LEAST_FACTOR).all():
            side: Literal["larger", "smaller"] = "larger"
        elif (sizes[np.ceil(places).astype(int)] <= known / _LEAST_FACTOR).all():
            side = "smaller"
        else:
            return None
        if self._chance(np.unique(sizes), side) > _CHANCE:
            return None
        ratio = np.median(sizes) / known[1]
        return f"about {float(f'{max(ratio, 1 / ratio):.1g}'):,.0f} times {side}"

    def _chance(self, distinct: Floats, side: Literal["larger", "smaller"]) -> float:
        """That so many training values would lie beyond one of the percentiles. Repeats add no evidence."""
        if side == "larger":
            beyond, shares = len(distinct) - distinct.searchsorted(self.percentiles, "right"), 1 - _SHARES
        else:
            beyond, shares = distinct.searchsorted(self.percentiles, "left"), _SHARES
        return float(special.bdtrc(beyond - 1, len(distinct), shares).min())


def sizes_of(numbers: Floats) -> Floats:
    """Of some of the finite numbers other than zero, in rising order."""
    sizes = np.abs(numbers[sampled_rows(len(numbers), _MOST_VALUES)])
    return np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
