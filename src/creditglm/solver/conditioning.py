"""Make a problem safe for cross-products, which square its condition number, and find aliased columns.

Each dense column is centred and scaled to about 1, and one that nearly repeats earlier ones loses its
regression on them. That changes neither the fit nor which column is aliased; `basis` turns the answer back.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import solve_triangular

from creditglm.arrays import Floats, Mask
from creditglm.sampling import sampled_rows
from creditglm.solver.linear import independent_columns
from creditglm.solver.problem import Problem, Rows
from creditglm.threads import for_each_block, single_threaded_blas

_ROUNDING = 1e-11  # R's glm: a column is aliased if less than this share of its length is new
_LEAST_PIVOT_SHARE = 1e-10  # what cross-products can tell from zero
_DISTINCT = 0.03  # a column with this share of its spread to itself is no trouble
_BASIS_ROWS = 2_000
_PILOT_ROWS_PER_CLASS = (16_000, 40_000)


@dataclass(frozen=True)
class Conditioned:
    problem: Rows
    basis: Floats  # upper triangular: the new dense columns as mixes of the old
    noise: Floats  # for each column, the size below which an entry is rounding error

    @cached_property
    def pilot(self) -> Problem | None:
        rows_per_class = int(np.clip(len(self.problem) // 25, *_PILOT_ROWS_PER_CLASS))
        return self.problem.pilot(max(rows_per_class, 20 * len(self.noise)))

    @cached_property
    def kept(self) -> Mask:
        """The columns that are not aliased."""
        if self.pilot and (kept := self.independent(*cross_products(self.pilot))).all():
            return kept
        return self.independent(*self.problem.total(cross_products))

    def independent(self, gram: Floats, total_weight: float) -> Mask:
        """The columns that are independent in the rows with these `cross_products`."""
        return independent_columns(gram, np.maximum(_LEAST_PIVOT_SHARE * gram.diagonal(), self.noise**2 * total_weight))

    def to_original(self, coefficients: Floats) -> Floats:
        """Turn a vector of coefficients back, or each column of a matrix of them."""
        dense = self.problem.sample.design.dense_columns
        original = coefficients.copy()
        original[dense] = self.basis @ coefficients[dense]
        return original

    def from_original(self, coefficients: Floats) -> Floats:
        dense = self.problem.sample.design.dense_columns
        conditioned = coefficients.copy()
        conditioned[dense] = np.linalg.solve(self.basis, coefficients[dense])
        return conditioned


def cross_products(problem: Problem, rows: Mask | None = None) -> tuple[Floats, float]:
    """With the sum of their weights. Rank does not depend on those, and they stop an outlier from drowning the rest."""
    weights = 1 / (1 + np.einsum("ij,ij->j", problem.design.dense, problem.design.dense))
    if rows is not None:
        weights *= rows
    return problem.design.gram(weights), weights.sum()


def condition(problem: Rows) -> Conditioned:
    dense = problem.sample.design.dense_columns
    with single_threaded_blas():
        conditioned = _condition(problem, usable=np.ones(len(dense), dtype=bool))
        usable = conditioned.kept[dense]
        # An aliased column must not be mixed into later ones, or it would get a coefficient through them.
        mixed_in = np.triu(conditioned.basis, 1)[~usable].any()
        return _condition(problem, usable) if mixed_in else conditioned


def _condition(problem: Rows, usable: Mask) -> Conditioned:
    design = problem.sample.design
    sample = _typical_rows(design.dense)
    basis = _orthogonalising_basis(sample, usable)
    noise = np.zeros(design.width)
    noise[design.dense_columns] = _ROUNDING * np.linalg.norm(np.abs(sample) @ np.abs(basis), axis=0)

    return Conditioned(problem.changed(partial(on_basis, basis)).for_many_passes(), basis, noise)


def on_basis(basis: Floats, problem: Problem) -> Problem:
    design, dense = problem.design, np.empty_like(problem.design.dense)
    for_each_block(lambda block: np.matmul(basis.T, design.dense[:, block], out=dense[:, block]), len(design))
    return replace(problem, design=replace(design, dense=dense))


def _typical_rows(dense: Floats) -> Floats:
    """A sample of rows with outliers shrunk, scaled so that a column's length is its typical size."""
    sample = dense[:, sampled_rows(dense.shape[1], max(_BASIS_ROWS, 4 * len(dense)))]
    low, middle, high = np.sort(sample)[:, np.arange(1, 10, 4) * sample.shape[1] // 10].T[:, :, None]
    distances = np.abs(sample - middle) / np.where(high > low, high - low, np.inf)
    shrink = 1 / np.maximum(distances.max(axis=0, initial=0), 1)
    return (sample * shrink).T / np.linalg.norm(shrink)


def _orthogonalising_basis(sample: Floats, usable: Mask) -> Floats:
    """Gram-Schmidt, in which a column that is unusable or adds nothing is not mixed into later ones."""
    size = sample.shape[1]
    columns = np.asarray(np.linalg.qr(sample, mode="r"))  # the same angles as the sample, in few rows
    lengths = np.linalg.norm(columns, axis=0)
    mixes = np.eye(size)
    for index in range(size):
        remainder = np.linalg.norm(columns[:, index])
        if usable[index] and remainder > _ROUNDING * lengths[index]:
            direction = columns[:, index] / remainder
            mixes[index, index:] = direction @ columns[:, index:]
            columns[:, index:] -= np.outer(direction, mixes[index, index:])
        else:
            mixes[index, index] = lengths[index] or 1.0
    basis = solve_triangular(mixes, np.eye(size))

    # Mixing spreads one column's outliers to another, so where centring is enough, only centre.
    for index in range(2, size):
        centred = np.linalg.norm(mixes[1 : index + 1, index])
        if mixes[index, index] > _DISTINCT * centred:
            basis[:, index] = -mixes[0, index] * basis[:, 0] / centred
            basis[index, index] = 1 / centred
    return basis
