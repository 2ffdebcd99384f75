"""Linear algebra on symmetric matrices of cross-products."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from creditglm.arrays import Floats, Mask


@dataclass(frozen=True)
class Cholesky:
    """A matrix as upper' upper."""

    upper: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Cholesky | None":
        """None unless the matrix is positive definite."""
        upper, failed_at = lapack.dpotrf(matrix.T)  # symmetric, and now in LAPACK's order
        return None if failed_at or not np.isfinite(upper.diagonal()).all() else cls(upper)

    @property
    def pivots(self) -> Floats:
        """Each column's sum of squares that the columns before it leave unexplained."""
        return self.upper.diagonal() ** 2

    def solve(self, right: Floats) -> Floats:
        return lapack.dpotrs(self.upper, right)[0]

    def inverse(self) -> Floats:
        half = lapack.dpotri(self.upper)[0]
        return np.ascontiguousarray((half + np.triu(half, 1).T).T)

    def inverse_root(self) -> Floats:
        """The upper triangular R for which R R' is the inverse."""
        return lapack.dtrtri(self.upper)[0]

    def log_determinant(self) -> float:
        return float(2 * np.log(self.upper.diagonal()).sum())


def independent_columns(gram: Floats, least_pivots: Floats) -> Mask:
    """Which columns add something to the ones before them. As in R, the later of two twins goes."""
    factor = Cholesky.of(gram)
    if factor and (factor.pivots > least_pivots).all():
        return np.ones(len(gram), dtype=bool)
    if len(gram) == 1:
        return np.zeros(1, dtype=bool)

    half = len(gram) // 2
    kept = independent_columns(gram[:half, :half], least_pivots[:half])
    rest = gram[half:, half:]
    if kept.any():
        upper = np.linalg.cholesky(gram[:half, :half][np.ix_(kept, kept)], upper=True)
        explained = solve_triangular(upper, gram[:half, half:][kept], trans="T")
        rest = rest - explained.T @ explained
    return np.concatenate([kept, independent_columns(rest, least_pivots[half:])])
