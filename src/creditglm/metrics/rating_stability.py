"""Concentration in rating grades and migration between them, as the ECB's reporting instructions define them."""

import numpy as np
from scipy import special

from creditglm.arrays import Floats


def variation(rows_by_grade: Floats) -> float:
    """The coefficient of variation of the grades' shares."""
    shares = rows_by_grade / rows_by_grade.sum()
    return float(np.sqrt(len(shares) * np.sum((shares - 1 / len(shares)) ** 2)))


def concentration(rows_by_grade: Floats) -> float:
    """The Herfindahl index, scaled to run from 0 for evenly filled grades to 1 for a single one."""
    grades = len(rows_by_grade)
    return float(1 + np.log((variation(rows_by_grade) ** 2 + 1) / grades) / np.log(grades)) if grades > 1 else 1.0


def concentration_p(now: Floats, before: Floats) -> float:
    """One-sided: a small p-value says that the concentration has risen."""
    if (current := variation(now)) == 0:
        return 1.0
    z = np.sqrt(len(now) - 1) * (current - variation(before)) / np.sqrt(current**2 * (0.5 + current**2))
    return float(special.ndtr(-z))


def bandwidths(moves: Floats) -> tuple[float, float]:
    """How far the moves to worse grades go, and those to better ones, as a share of how far they could."""
    starts, ends = np.indices(moves.shape)
    furthest = np.maximum(starts, len(moves) - 1 - starts)
    worse, better = (
        float((np.abs(ends - starts) * moves)[side].sum() / room)
        if (room := (furthest * moves)[side].sum())
        else np.nan
        for side in (ends > starts, ends < starts)
    )
    return worse, better


def migration_p(moves: Floats) -> Floats:
    """One-sided, for each cell: a small p-value says that it is fuller than its neighbour toward the diagonal."""
    starts, ends = np.indices(moves.shape)
    rows = moves.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        own = moves / rows
        nearer = own[starts, ends + np.sign(starts - ends)]
        z = (nearer - own) / np.sqrt((own * (1 - own) + nearer * (1 - nearer) + 2 * own * nearer) / rows)
    return np.where(starts == ends, np.nan, special.ndtr(z))
