"""A design matrix X in which numbers stay dense and categories stay integer codes."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from scipy import sparse

from creditglm.arrays import Floats, Integers
from creditglm.solver import kernels
from creditglm.threads import for_each_block, in_threads

CELL_TYPE = np.uint16


@dataclass(frozen=True)
class Design:
    """Every array has one entry a row along its last axis.

    A slot is a set of columns of which a row fills at most one, such as the dummies of a factor.
    """

    width: int
    dense: Floats
    dense_columns: Integers  # which column of X each line of `dense` is, in rising order
    cells: Integers  # for each slot, the column that the row fills; `width` stands for none
    values: Floats  # what the row puts there, for the first slots; the others put 1

    @classmethod
    def of_dense(cls, columns: list[Floats]) -> Self:
        nothing = np.empty((0, len(columns[0])))
        return cls(len(columns), np.array(columns), np.arange(len(columns)), nothing.astype(CELL_TYPE), nothing)

    def __len__(self) -> int:
        return self.dense.shape[1]

    def take(self, rows: Integers) -> Self:
        return replace(
            self, dense=self.dense.take(rows, 1), cells=self.cells.take(rows, 1), values=self.values.take(rows, 1)
        )

    @property
    def arrays(self) -> kernels.Arrays:
        return self.dense, self.dense_columns, self.cells, self.values

    def times(self, beta: Floats) -> Floats:
        """X beta."""
        eta, beta = np.zeros(len(self)), np.append(beta, 0.0)
        for_each_block(lambda block: kernels.add_effects(self.arrays, block.start, beta, eta[block]), len(self))
        return eta

    def totals(self, amounts: Floats) -> Floats:
        """X' amounts."""

        def of_block(block: slice) -> Floats:
            kernels.add_totals(self.arrays, block.start, amounts[block], totals := np.zeros(self.width + 1))
            return totals[:-1]

        return np.sum(for_each_block(of_block, len(self)), axis=0)

    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X."""

        def share(blocks: list[slice]) -> tuple[Floats, Floats]:
            sums = self.empty_products()
            for block in blocks:
                kernels.add_products(self.arrays, block.start, np.array(weights[block]), *sums)
            return sums

        return self.gram_of(in_threads(share, len(self)))

    def empty_products(self) -> tuple[Floats, Floats]:
        """What `kernels.add_products` adds to."""
        return np.zeros((self.width + 1, self.width + 1)), np.zeros((self.width + 1, len(self.dense)))

    def gram_of(self, products: Iterable[tuple[Floats, Floats]]) -> Floats:
        coded, mixed = (reduce(operator.iadd, shares)[:-1] for shares in zip(*products, strict=True))
        gram = coded[:, :-1] + coded[:, :-1].T
        np.fill_diagonal(gram, coded.diagonal())
        gram[:, self.dense_columns], gram[self.dense_columns] = mixed, mixed.T
        return gram

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """x' matrix x for each row x, where the matrix is symmetric."""
        coded = np.ascontiguousarray(np.pad(matrix, (0, 1)))
        mixed = coded.take(self.dense_columns, axis=1)
        forms = np.empty(len(self))

        def fill(block: slice) -> None:
            dense = np.ascontiguousarray(self.dense[:, block].T)
            forms[block] = np.einsum("ij,ij->i", dense @ mixed[self.dense_columns], dense)
            kernels.add_quadratics(self.cells, self.values, block.start, dense, coded, mixed, forms[block])

        for_each_block(fill, len(self))
        return forms

    def to_sparse(self) -> sparse.csr_array:
        indicators = np.ones((len(self.cells) - len(self.values), len(self)))
        entries = np.vstack([self.dense, self.values, indicators])
        columns = np.vstack([np.broadcast_to(self.dense_columns[:, None], self.dense.shape), self.cells])
        rows = np.broadcast_to(np.arange(len(self), dtype=np.int32), columns.shape)
        filled = columns < self.width
        places = (rows[filled], columns[filled].astype(np.int32))
        return sparse.csr_array((entries[filled], places), shape=(len(self), self.width))
