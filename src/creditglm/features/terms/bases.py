"""poly, bs, ns and scale, with R's numbers. Each learns on training rows and then only applies."""

import numpy as np

from creditglm.arrays import Floats
from creditglm.errors import FormulaError
from creditglm.features.values import Basis, Learned, Value, column_of_numbers, number_list, truth, whole_number


def learn_scale(x: Value, center: Value = True, scale: Value = True) -> Learned:
    column = column_of_numbers(x)
    shift = column.mean() * center if isinstance(center, bool) else number_list(center, "center")[0]
    if isinstance(scale, bool):
        scale = np.sqrt(np.sum((column - shift) ** 2) / max(len(column) - 1, 1)) if scale else 1.0
    return {"center": float(shift), "scale": number_list(scale, "scale")[0]}


def scale(x: Floats, center: float, scale: float) -> Floats:
    return (x - center) / scale


def learn_poly(x: Value, degree: Value = 1.0, *, raw: Value = False) -> Learned:
    """The three-term recurrence of polynomials that are orthonormal on x."""
    column, degree = column_of_numbers(x), whole_number(degree, "degree", 1, 20)
    if truth(raw, "raw"):
        return {"centers": [0.0] * degree, "norms": None}
    if len(np.unique(column)) <= degree:
        raise FormulaError("The degree must be less than the number of distinct values. Lower it.")
    centers, norms = [], [np.sqrt(len(column))]
    before, current = np.zeros(len(column)), np.full(len(column), 1 / norms[0])
    for _ in range(degree):
        centers.append(float(column @ current**2))
        following = (column - centers[-1]) * current - norms[-1] * before
        norms.append(np.linalg.norm(following))
        before, current = current, following / norms[-1]
    return {"centers": centers, "norms": [float(norm) for norm in norms]}


def poly(x: Floats, centers: list[float], norms: list[float] | None) -> Basis:
    if norms is None:
        return Basis(np.array([x ** (power + 1) for power in range(len(centers))]))
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for center, norm, next_norm in zip(centers, norms, norms[1:], strict=False):
        columns.append(((x - center) * columns[-1] - norm * columns[-2]) / next_norm)
    return Basis(np.array(columns[2:]))


def learn_bs(
    x: Value, df: Value = None, knots: Value = None, degree: Value = 3.0, *, boundary_knots: Value = None
) -> Learned:
    degree = whole_number(degree, "degree", 1, 5)
    return {"knots": _knots(column_of_numbers(x), df, knots, boundary_knots, least_df=degree), "degree": degree}


def bs(x: Floats, knots: list[float], degree: int) -> Basis:
    return Basis(bs_spline(knots, degree)(x).T)


def learn_ns(x: Value, df: Value = None, knots: Value = None, *, boundary_knots: Value = None) -> Learned:
    return {"knots": _knots(column_of_numbers(x), df, knots, boundary_knots, least_df=1)}


def ns(x: Floats, knots: list[float]) -> Basis:
    """Cubic between the outer knots and straight beyond them."""
    spline = ns_spline(knots)
    inside = np.clip(x, knots[0], knots[-1])
    columns = spline(inside)
    beyond = np.flatnonzero(x != inside)
    columns[beyond] += spline(inside[beyond], nu=1) * (x - inside)[beyond, None]
    return Basis(columns.T)


def bs_spline(knots: list[float], degree: int, mixes: Floats | None = None) -> Value:
    """The B-splines but the first, or the given mixes of them, as one vector-valued SciPy spline."""
    from scipy.interpolate import BSpline  # slow to import, and few formulas need it

    padded = np.pad(knots, degree, mode="edge")
    weights = np.eye(len(padded) - degree - 1)[:, 1:]
    return BSpline(padded, weights if mixes is None else weights @ mixes, degree)


def ns_spline(knots: list[float]) -> Value:
    curvature_at_ends = bs_spline(knots, 3)([knots[0], knots[-1]], nu=2)
    return bs_spline(knots, 3, mixes=np.linalg.qr(curvature_at_ends.T, mode="complete").Q[:, 2:])


def _knots(x: Floats, df: Value, knots: Value, boundary: Value, least_df: int) -> list[float]:
    """The outer knots with the inner ones between them."""
    ends = [x.min(), x.max()] if boundary is None else sorted(number_list(boundary, "Boundary.knots"))
    within = x[(x >= ends[0]) & (x <= ends[-1])]
    if len(ends) != 2 or not np.isfinite(ends).all() or not len(within):
        raise FormulaError("Boundary.knots must be two finite numbers with rows between them.")
    if knots is not None:
        inner = sorted(number_list(knots, "knots"))
    else:
        count = 0 if df is None else whole_number(df, "df", least_df, 100) - least_df
        inner = list(np.quantile(within, np.linspace(0, 1, count + 2)[1:-1]))
    all_knots = [float(knot) for knot in (ends[0], *inner, ends[1])]
    if not (all_knots[0] < all_knots[1] and all_knots[-2] < all_knots[-1]):
        raise FormulaError("A knot is not strictly inside the column's range. Lower df, or give other knots.")
    return all_knots
