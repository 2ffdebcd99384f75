"""The inverse links in SQL."""

import math

import numpy as np
from scipy import special

from creditglm.scoring.sql.arithmetic import exp
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.text import case, literal, polynomial
from creditglm.study.options import LinkName

_FURTHEST = 30  # the normal tail is under 1e-197 from here on


def probability_sql(link: LinkName, eta: str, steps: Steps) -> str:
    if link == "probit":
        return _normal_distribution(eta, steps)
    if link == "cauchit":
        return steps.define(f"0.5e0 + ATAN({eta}) / {literal(math.pi)}")
    capped = steps.define(case([(f"{eta} > 40", literal(40))], eta))
    odds = steps.define(exp(capped))
    if link == "logit":
        return steps.define(f"{odds} / (1 + {odds})")
    return steps.define(case([(f"{odds} < 1e-9", odds)], f"1 - {exp(f'(0 - {odds})')}"))


def _normal_distribution(z: str, steps: Steps) -> str:
    """None of the three databases has erf. The tail is exp(-z²/2) times a polynomial, to 12 digits."""

    def smooth_part(t: np.ndarray) -> np.ndarray:
        return special.erfcx(4 * (1 + t) / (1 - t) / math.sqrt(2)) / 2

    ends = [-1, (_FURTHEST - 4) / (_FURTHEST + 4)]
    fitted = np.polynomial.Chebyshev.interpolate(smooth_part, 18, ends).convert(kind=np.polynomial.Polynomial)
    size = steps.define(case([(f"ABS({z}) > {_FURTHEST}", literal(_FURTHEST))], f"ABS({z})"))
    t = steps.define(f"({size} - 4) / ({size} + 4)")
    tail = steps.define(f"EXP(0 - {size} * {size} / 2) * {polynomial(t, fitted.coef.real.tolist())}")
    return steps.define(case([(f"{z} < 0", tail)], f"1 - {tail}"))
