"""The terms that are smooth in their argument."""

import math
from itertools import pairwise

import numpy as np

from creditglm.features.terms.polynomial import Polynomial
from creditglm.features.terms.splines import BSpline, NaturalSpline
from creditglm.features.terms.summaries import Scaled, Summary
from creditglm.scoring.sql.arithmetic import ONE, ZERO
from creditglm.scoring.sql.terms.argument import Argument
from creditglm.scoring.sql.text import case, literal, polynomial


def summary_sql(term: Summary, x: Argument) -> list[str]:
    return [x.steps.define(f"0 * {x.number} + {literal(term.value)}")]


def scaled_sql(term: Scaled, x: Argument) -> list[str]:
    return [x.steps.define(f"({x.number} - {literal(term.center)}) / {literal(term.scale)}")]


def polynomial_sql(term: Polynomial, x: Argument) -> list[str]:
    norms = term.norms
    columns = [ZERO, ONE if norms is None else literal(1 / norms[0])]
    for place, center in enumerate(term.centers):
        step = f"({x.number} - {literal(center)}) * {columns[-1]}"
        if norms:
            step = f"({step} - {literal(norms[place])} * {columns[-2]}) / {literal(norms[place + 1])}"
        columns.append(x.steps.define(step))
    return columns[2:]


def spline_sql(term: BSpline | NaturalSpline, x: Argument) -> list[str]:
    """Each column as polynomial pieces."""
    spline, starts, texts = term.spline(), sorted(set(term.knots)), []
    pieces = [(start, end, spline.k) for start, end in pairwise(starts)]
    if isinstance(term, NaturalSpline):
        pieces = [(starts[0], starts[0], 1), *pieces, (starts[-1], np.inf, 1)]
    for start, _, degree in pieces:
        taylor = np.array([spline(start, nu=power) / math.factorial(power) for power in range(degree + 1)])
        texts.append([polynomial(f"({x.number} - {literal(start)})", column) for column in taylor.T])
    conditions = [f"{x.number} < {literal(end)}" for _, end, _ in pieces[:-1]]
    columns = (case(zip(conditions, column, strict=False), column[-1]) for column in zip(*texts, strict=True))
    return [x.steps.define(column) for column in columns]
