"""Linear algebra on symmetric matrices of cross-products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from creditglm.arrays import Floats, Mask

_MANY_LEVELS = 200


@dataclass(frozen=True)
class Cholesky:
    """A matrix as upper' upper."""

    upper: Floats

    @classmethod
    def of(cls, matrix: Floats) -> Cholesky | None:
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


@dataclass(frozen=True)
class WithManyLevels:
    """As `Cholesky`, for the information of a design that has a factor with very many levels.

    No row has two of them, so their block D is diagonal, and only the Schur complement of the rest is factorised.
    """

    matrix: Floats
    is_level: Mask
    regression: Floats  # of the other columns on the levels
    rest: Cholesky

    @property
    def pivots(self) -> Floats:
        """With the levels taken first."""
        pivots = self.matrix.diagonal().copy()
        pivots[~self.is_level] = self.rest.pivots
        return pivots

    def solve(self, right: Floats) -> Floats:
        return self._inverse_diagonal * right + self._mixes @ self.rest.solve(self._mixes.T @ right)

    def inverse(self) -> Floats:
        root = self._mixes @ self.rest.inverse_root()
        inverse = root @ root.T.copy()  # a copy is multiplied sooner
        inverse[np.diag_indices(len(inverse))] += self._inverse_diagonal
        return inverse

    def inverse_root(self) -> Floats:
        return Cholesky(cholesky(self.matrix)).inverse_root()

    def log_determinant(self) -> float:
        return float(np.log(self.pivots).sum())

    @cached_property
    def _inverse_diagonal(self) -> Floats:
        return np.where(self.is_level, 1 / self.matrix.diagonal(), 0.0)

    @cached_property
    def _mixes(self) -> Floats:
        """Each of the other columns, less its regression on the levels."""
        mixes = np.empty((len(self.matrix), len(self.rest.upper)))
        mixes[self.is_level], mixes[~self.is_level] = -self.regression, np.eye(mixes.shape[1])
        return mixes


Factorised = Cholesky | WithManyLevels


def factorised(information: Floats) -> Factorised | None:
    """None unless it is positive definite."""
    if len(information) <= _MANY_LEVELS:
        return Cholesky.of(information)
    ends = np.flatnonzero(np.concatenate([[True], information.diagonal(1) != 0, [True]]))
    first, end = ends[np.diff(ends).argmax() :][:2]  # the longest run in which no neighbours share a row
    levels = slice(first + 1, end - 1)  # at either end, a column of another factor may by chance share none
    block, is_level = information[levels, levels], np.zeros(len(information), dtype=bool)
    is_diagonal = (block.diagonal() > 0).all() and np.count_nonzero(block) == len(block)
    if not (is_diagonal and _MANY_LEVELS < len(block) < len(information)):
        return Cholesky.of(information)
    is_level[levels] = True
    others = information[~is_level]
    regression = others[:, levels].T / block.diagonal()[:, None]
    rest = Cholesky.of(others[:, ~is_level] - others[:, levels] @ regression)
    return rest and WithManyLevels(information, is_level, regression, rest)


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
