"""The compiled loops. BLAS does the dense part of a design, and these do the rest.

A loop over a design covers the rows from `start` on, as many as its per-row argument has. `cells` and `values`
are those of `Design`. None holds the GIL, so blocks of rows run in threads.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from creditglm.arrays import Floats, Integers


def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    compile_loop = partial(numba.njit, nogil=True, fastmath={"contract", "reassoc"})
    try:
        return compile_loop(cache=True)(loop)
    except RuntimeError:  # neither the package nor the home folder can be written, so each process compiles anew
        return compile_loop()(loop)


PIECES_PER_UNIT, DEGREE = 32, 7


@compiled
def read_pieces(pieces: Floats, low: float, eta: Floats, outcome: Integers, terms: Floats) -> int:
    """Fill in `RowTerms`. A row beyond the pieces gets NaN, and the count of those is returned."""
    beyond = 0
    for row in range(len(eta)):
        place = (eta[row] - low) * PIECES_PER_UNIT
        if not 0 <= place < len(pieces):
            terms[0, row] = np.nan
            beyond += 1
            continue
        piece, side = np.uint32(place), outcome[row]
        at = place - piece - 0.5
        value, slope = pieces[piece, side, DEGREE], 0.0
        for power in range(DEGREE - 1, -1, -1):
            value, slope = value * at + pieces[piece, side, power], slope * at + value
        terms[0, row], terms[1, row] = value, slope * PIECES_PER_UNIT
        if len(terms) > 2:  # the information is minus the product of the two outcomes' scores
            other = 0.0
            for power in range(DEGREE, 0, -1):
                other = other * at + power * pieces[piece, np.uint8(1 - side), power]
            terms[2, row] = -slope * other * PIECES_PER_UNIT**2
    return beyond


@compiled
def add_effects(cells: Integers, values: Floats, start: int, beta: Floats, eta: Floats) -> None:
    for slot in range(len(cells)):
        columns = cells[slot, start:]
        if slot < len(values):
            scales = values[slot, start:]
            for row in range(len(eta)):
                eta[row] += beta[columns[row]] * scales[row]
        else:
            for row in range(len(eta)):
                eta[row] += beta[columns[row]]


@compiled
def add_totals(cells: Integers, values: Floats, start: int, amounts: Floats, totals: Floats) -> None:
    for row in range(len(amounts)):
        at, amount = np.uint64(start + row), amounts[row]
        for slot in range(len(values)):
            totals[cells[slot, at]] += amount * values[slot, at]
        for slot in range(len(values), len(cells)):
            totals[cells[np.uint64(slot), at]] += amount


@compiled
def add_products(
    cells: Integers, values: Floats, start: int, weights: Floats, dense: Floats, coded: Floats, mixed: Floats
) -> None:
    """Add each pair of slots once to `coded`, and each slot with the weighted `dense` row to `mixed`."""
    stop = start + len(weights)
    by_row = dense.T.copy() if len(cells) else dense
    for slot in range(len(cells)):
        columns = cells[slot, start:stop]
        scales = values[slot, start:stop] if slot < len(values) else np.ones(len(weights))
        for row in range(len(columns)):
            column, scale = columns[row], scales[row]
            for line in range(by_row.shape[1]):
                mixed[column, line] += scale * by_row[row, line]
        amounts = weights * scales
        for other in range(slot + 1):
            partners = cells[other, start:stop]
            products = amounts * values[other, start:stop] if other < len(values) else amounts
            for row in range(len(columns)):
                coded[columns[row], partners[row]] += products[row]


@compiled
def add_quadratics(
    cells: Integers, values: Floats, start: int, dense: Floats, coded: Floats, mixed: Floats, forms: Floats
) -> None:
    """The counterpart of `add_products`: it reads the entries that the other adds to."""
    for row in range(len(forms)):
        at = np.uint64(start + row)
        for slot in range(len(cells)):
            column = cells[slot, at]
            value = values[slot, at] if slot < len(values) else 1.0
            crossed = 0.0
            for other in range(dense.shape[1]):
                crossed += mixed[column, other] * dense[row, other]
            for other in range(slot):
                partner = values[other, at] if other < len(values) else 1.0
                crossed += coded[column, cells[other, at]] * partner
            forms[row] += value * (2 * crossed + value * coded[column, column])
