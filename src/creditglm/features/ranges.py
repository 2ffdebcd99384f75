"""The values that a numeric column had in training, and which new ones are too far from them to score."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import label_of, numbers_of
from creditglm.frozen import Frozen
from creditglm.sampling import sampled_rows
from creditglm.study.options import ValueRule

_SAMPLE_ROWS = 20_000
_ROWS_FOR_ONE_STRAY, _ROWS_FOR_EACH_FURTHER_STRAY = 500, 4_000
_TAIL_POWER = 0.5


class TrainingRange(Frozen):
    """From `low` to `high`, rounded outward so that neither is a borrower's own figure."""

    low: float
    high: float
    lowest_scored: float
    highest_scored: float
    codes: tuple[float, ...] = ()  # declared values, which are scored wherever they lie

    def __str__(self) -> str:
        return f"{self.low:,.15g} to {self.high:,.15g}"

    def far_outside(self, numbers: Floats) -> Mask | None:
        """The rows that may not be scored; None if there is plainly none."""
        if not len(numbers) or self.lowest_scored <= numbers.min() <= numbers.max() <= self.highest_scored:
            return None
        return ((numbers < self.lowest_scored) | (numbers > self.highest_scored)) & ~np.isin(numbers, self.codes)


def learn_range(numbers: Floats, codes: Sequence[float], screen: ValueRule | None, infinities: Floats) -> TrainingRange:
    """`numbers` are the finite training values other than the codes, and `infinities` are the infinite ones.

    The limits lie about one width beyond the range. They are measured without the outermost row in 4,000,
    since a single mistyped income would otherwise let every other mistake through.
    """
    sample = np.sort(numbers[sampled_rows(len(numbers), _SAMPLE_ROWS)])
    first, median, last = (float(sample[round(share * (len(sample) - 1))]) for share in (0.01, 0.5, 0.99))
    bottoms = np.append(np.sort(numbers[numbers < first]), first)  # each from the outermost inward
    tops = np.append(np.sort(numbers[numbers > last])[::-1], last)
    strays = (len(numbers) - _ROWS_FOR_ONE_STRAY) // _ROWS_FOR_EACH_FURTHER_STRAY + 1
    bottom, top = (float(tail[min(strays, len(tail) - 1)]) for tail in (bottoms, tops))
    width = top - bottom or abs(top) or 1.0

    highest = top + width * _reach(top - median, last - median)
    if bottoms[0] < 0:
        lowest = bottom - width * _reach(median - bottom, median - first)
    else:
        lowest = min(_lowest_of_a_positive_column(bottom, median), float(bottoms[0]))
    if is_a_flag(numbers):
        lowest, highest = 0.0, 1.0
    if screen and screen.min is not None:  # the study has said what is plausible
        lowest = min(lowest, screen.min)
    if screen and screen.max is not None:
        highest = max(highest, screen.max)

    ends = [bottoms[bottoms >= lowest][0], tops[tops <= highest][0], *np.unique(infinities)]
    allowed = numbers_of(map(label_of, screen.allowed if screen else ()))
    if lowest > 0 and bottom < min(10, median - bottom):  # none at all is no matter of units, as with a count
        allowed = np.append(allowed, 0.0)
    return TrainingRange(
        low=_rounded(min(ends), width, math.floor),
        high=_rounded(max(ends), width, math.ceil),
        lowest_scored=_rounded(min(lowest, *ends), width, math.floor),
        highest_scored=_rounded(max(highest, *ends), width, math.ceil),
        codes=tuple(sorted({*codes, *allowed[np.isfinite(allowed)].tolist()})),
    )


def is_a_flag(numbers: Floats) -> bool:
    """Whether they are 0 and 1, and nothing else."""
    holds_no_other = all(((some == 0) | (some == 1)).all() for some in (numbers[:100], numbers))
    return holds_no_other and bool(numbers.any() and not numbers.all())


def is_clear_of_zero(bottom: float, median: float) -> bool:
    """Return whether even the lowest value is over a hundredth of the median."""
    return bottom > median / 100


def _reach(to_the_end: float, to_the_percentile: float) -> float:
    """How many widths to allow. In a long tail, the next record is often several times the last."""
    return (to_the_end / to_the_percentile) ** _TAIL_POWER if to_the_end > to_the_percentile > 0 else 1.0


def _lowest_of_a_positive_column(bottom: float, median: float) -> float:
    """A negative value is a code here; and where amounts keep well clear of zero, a tiny one is in other units."""
    return max(bottom - (median - bottom), bottom / 10 if is_clear_of_zero(bottom, median) else 0.0)


def _rounded(value: float, width: float, outward: Callable[[float], int]) -> float:
    """To two digits of the value, or of the width where that is finer, as it is for calendar years."""
    if value == 0 or not math.isfinite(value):
        return float(value) + 0.0
    power = max(math.floor(math.log10(min(abs(value), width))) - 1, -300)
    return float(f"{outward(round(value / 10.0**power, 9))}e{power}")
