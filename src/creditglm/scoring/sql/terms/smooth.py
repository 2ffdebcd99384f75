"""Smooth terms: each row's cell and how far it lies toward the next, and from those its effect."""

from itertools import pairwise, product

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.labels import BLANK
from creditglm.features.terms.axes import LevelAxis, NumberAxis
from creditglm.features.terms.smooth import Smooth
from creditglm.scoring.sql.text import NULL, case, double, literal


def level_cell(axis: LevelAxis, levels: tuple[str, ...], level: str, blank: str) -> str:
    cell = case(((code, axis.groups[name]) for code, name in enumerate(levels)), of=level)
    return case([(f"{level} IS NULL", NULL), (blank, axis.groups[BLANK])], cell) if blank else cell


def number_places(axis: NumberAxis, number: str, written: str | None, blank: str) -> tuple[str, str]:
    """The cell and the share. A column's code may also count as blank, and is still a code."""
    knots = axis.knots
    own = [axis.stand_ins.get(cell, cell) for cell in range(len(knots), len(axis.rows))]
    codes = [
        (f"{written or number} = {literal(code)}", cell, "0") for code, cell in zip(axis.special, own, strict=False)
    ]
    blanks = [(blank, own[-1], "0")] if blank else []
    branches = [*(codes + blanks if written else blanks + codes), (f"{number} <= {literal(knots[0])}", 0, "0")]
    for cell, (low, high) in enumerate(pairwise(knots)):
        if low < high:
            branches.append(
                (f"{number} <= {literal(high)}", cell, f"({number} - {literal(low)}) / {literal(high - low)}")
            )
    cell_sql = case([(f"{number} IS NULL", NULL), *((when, cell) for when, cell, _ in branches)], len(knots) - 1)
    return cell_sql, double(case(((when, share) for when, _, share in branches), 0))


def smooth_effect(term: Smooth, beta: Floats, places: list[str]) -> str:
    """`places` has each axis's cell, and after it a number's share."""
    values, cells, shares = iter(places), [], []
    for axis in term.axes:
        cells.append(next(values))
        shares.append(next(values) if isinstance(axis, NumberAxis) else None)
    # Within a cell, the effect is a sum of differences of the coefficients, each times a product of shares.
    parts = [(beta.reshape(term.shape), "")]
    for side, share in enumerate(shares):
        if share:
            parts += [
                (np.diff(part, axis=side, append=part.take([-1], side)), f"{times} * {share}") for part, times in parts
            ]
    effects = (
        " + ".join(literal(part[cell]) + times for part, times in parts if part[cell] or not times)
        for cell in product(*map(range, term.shape))
    )
    return case(enumerate(effects), of=cells[0] if len(cells) == 1 else f"{cells[0]} * {term.shape[1]} + {cells[1]}")
