"""The functions that go by intervals, in SQL: cut, bs and ns."""

import math
from itertools import pairwise

import numpy as np

from creditglm.features.terms.bases import bs_spline, ns_spline
from creditglm.features.values import Value
from creditglm.scoring.sql.text import case, literal, polynomial


def cut_sql(x: str, edges: list[float], names: list[str], levels: list[str], right: bool, closed: bool) -> str:
    branches = []
    for place, name in enumerate(names):
        low = ">=" if not right or (closed and place == 0) else ">"
        high = "<=" if right or (closed and place == len(names) - 1) else "<"
        if name in levels:
            bounds = [literal(float(edge)) for edge in edges[place : place + 2]]
            branches.append((f"{x} {low} {bounds[0]} AND {x} {high} {bounds[1]}", levels.index(name)))
    return case(branches)


def spline_sql(x: str, knots: list[float], degree: int | None = None) -> list[str]:
    """Each column as polynomial pieces. A natural spline, which has no degree, is straight beyond its ends."""
    spline: Value = ns_spline(knots) if degree is None else bs_spline(knots, degree)
    starts = sorted(set(knots))
    pieces = [(start, end, degree or 3) for start, end in pairwise(starts)]
    if degree is None:
        pieces = [(starts[0], starts[0], 1), *pieces, (starts[-1], np.inf, 1)]
    texts = []
    for start, _, highest in pieces:
        taylor = np.array([spline(start, nu=power) / math.factorial(power) for power in range(highest + 1)])
        texts.append([polynomial(f"({x} - {literal(start)})", column) for column in taylor.T])
    conditions = [f"{x} < {literal(end)}" for _, end, _ in pieces[:-1]]
    return [case(zip(conditions, column, strict=False), column[-1]) for column in zip(*texts, strict=True)]
