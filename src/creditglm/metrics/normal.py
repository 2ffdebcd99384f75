"""Estimates that are about normal: their tests and intervals."""

from dataclasses import dataclass
from typing import Any

from scipy import special

from creditglm.errors import StudyError


def normal_quantile(level: float = 0.95) -> float:
    """How many standard errors an interval reaches to each side."""
    if not 0 < level < 1:
        raise StudyError(f"The level of an interval lies between 0 and 1, as 0.95 does; {level} does not.")
    return float(special.ndtri((1 + level) / 2))


def two_sided_p(z: Any) -> Any:
    return 2 * special.ndtr(-abs(z))


@dataclass(frozen=True)
class Estimated:
    value: float
    std_error: float

    @property
    def lower(self) -> float:
        return self.value - normal_quantile() * self.std_error

    @property
    def upper(self) -> float:
        return self.value + normal_quantile() * self.std_error

    @property
    def p_value(self) -> float:
        """Two-sided, against zero."""
        if self.std_error == 0:
            return 1.0 if abs(self.value) < 1e-12 else 0.0
        return float(two_sided_p(self.value / self.std_error))
