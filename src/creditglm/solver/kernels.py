"""The compiled loops over a design. None holds the GIL, so blocks of rows run in threads.

A loop covers the rows from `start` on, as many as its per-row argument has.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from creditglm.arrays import Floats, Integers, Mask


def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    compile_loop = partial(numba.njit, nogil=True, fastmath={"contract", "reassoc"})
    try:
        return compile_loop(cache=True)(loop)
    except RuntimeError:  # neither the package nor the home folder can be written, so each process compiles anew
        return compile_loop()(loop)


def read_only(*arrays: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """With an empty one for None. A loop would be compiled again for each mix of those that pandas has locked."""
    views = tuple(np.empty(0) if one is None else np.ascontiguousarray(one).view() for one in arrays)
    for view in views:
        view.flags.writeable = False
    return views


PIECES_PER_UNIT, DEGREE = 32, 7
_ROWS_IN_CACHE = 1024
_LINES_WORTH_BLAS = 24

Arrays = tuple[Floats, Integers, Integers, Floats]  # a `Design`'s dense, dense_columns, cells and values
Table = tuple[Floats, float]  # a link's polynomial pieces, and where the first starts


@compiled
def add_likelihood(
    design: Arrays,
    rows: tuple[Mask, Floats, Floats],
    beta: Floats,
    table: Table,
    sums: tuple[Floats, Floats, Floats],
    start: int,
    is_beyond: Mask,
) -> tuple[float, float]:
    """Add to the score and the sums of `add_products`. Returns the log-likelihood, and the least loss of a row.

    `rows` are the events, weights and offsets. An empty array stands for none, and for sums that are not wanted.
    Rows beyond the table are marked, and add nothing.
    """
    (event, weights, offset), (score, coded, mixed) = rows, sums
    log_likelihood, least_loss = 0.0, np.inf
    for done in range(0, len(is_beyond), _ROWS_IN_CACHE):
        first, count = start + done, min(_ROWS_IN_CACHE, len(is_beyond) - done)
        eta = offset[first : first + count].copy() if len(offset) else np.zeros(count)
        terms = np.zeros((3 if len(coded) else 2, count))
        add_effects(design, first, beta, eta)
        total, least = read_pieces(table, eta, event[first:], weights[first:], terms, is_beyond[done:])
        log_likelihood, least_loss = log_likelihood + total, min(least_loss, least)
        add_totals(design, first, terms[1], score)
        if len(coded):
            add_products(design, first, terms[2], coded, mixed)
    return log_likelihood, least_loss


@compiled
def read_pieces(
    table: Table, eta: Floats, event: Mask, weights: Floats, terms: Floats, is_beyond: Mask
) -> tuple[float, float]:
    """Fill in the weighted `RowTerms`, or mark a row that is beyond the table. It returns as `add_likelihood` does."""
    (pieces, low), total, least_loss = table, 0.0, np.inf
    for row in range(len(eta)):
        place = (eta[row] - low) * PIECES_PER_UNIT
        if not 0 <= place < len(pieces):
            is_beyond[row] = True
            continue
        piece, side, weight = np.uint32(place), np.uint8(event[row]), weights[row] if len(weights) else 1.0
        at = place - piece - 0.5
        value, slope = pieces[piece, side, DEGREE], 0.0
        for power in range(DEGREE - 1, -1, -1):
            value, slope = value * at + pieces[piece, side, power], slope * at + value
        value, slope = value * weight, slope * weight * PIECES_PER_UNIT
        terms[0, row], terms[1, row], total, least_loss = value, slope, total + value, min(least_loss, -value)
        if len(terms) > 2:  # the information is minus the product of the two outcomes' scores
            other = 0.0
            for power in range(DEGREE, 0, -1):
                other = other * at + power * pieces[piece, np.uint8(1 - side), power]
            terms[2, row] = -slope * other * PIECES_PER_UNIT
    return total, least_loss


@compiled
def add_effects(design: Arrays, start: int, beta: Floats, eta: Floats) -> None:
    """X beta. `beta` ends with a zero, for a row that fills no column of a slot."""
    dense, dense_columns, cells, values = design
    effects, left_over = beta[dense_columns], len(dense) % 4
    for line in range(left_over):
        numbers, effect = dense[line, start:], effects[line]
        for row in range(len(eta)):
            eta[row] += effect * numbers[row]
    for line in range(left_over, len(dense), 4):  # memory serves four lines at once in far less than four times as long
        w, x, y, z = dense[line, start:], dense[line + 1, start:], dense[line + 2, start:], dense[line + 3, start:]
        a, b, c, d = effects[line : line + 4]
        for row in range(len(eta)):
            eta[row] += a * w[row] + b * x[row] + c * y[row] + d * z[row]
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
def add_totals(design: Arrays, start: int, amounts: Floats, totals: Floats) -> None:
    """X' amounts."""
    dense, dense_columns, cells, values = design
    for line in range(len(dense)):
        totals[dense_columns[line]] += _dot(amounts, dense[line, start:])
    for row in range(len(amounts) if len(cells) else 0):
        at, amount = np.uint64(start + row), amounts[row]
        for slot in range(len(values)):
            totals[cells[slot, at]] += amount * values[slot, at]
        for slot in range(len(values), len(cells)):
            totals[cells[np.uint64(slot), at]] += amount


@compiled
def add_products(design: Arrays, start: int, weights: Floats, coded: Floats, mixed: Floats) -> None:
    """Add each pair of slots once to `coded`, and every column with each dense one to `mixed`."""
    (dense, dense_columns, cells, values), count = design, len(weights)
    weighted, by_row = np.empty((len(dense), count)), np.empty((count, len(dense)))
    for line in range(len(dense)):
        numbers = dense[line, start:]
        for row in range(count):
            weighted[line, row], by_row[row, line] = numbers[row] * weights[row], numbers[row]
    products = weighted @ by_row if len(dense) >= _LINES_WORTH_BLAS else by_row
    for line in range(len(dense)):
        for other in range(line + 1):
            is_known = len(dense) >= _LINES_WORTH_BLAS
            product = products[line, other] if is_known else _dot(weighted[line], dense[other, start:])
            mixed[dense_columns[line], other] += product
            mixed[dense_columns[other], line] = mixed[dense_columns[line], other]
    for slot in range(len(cells)):
        columns = cells[slot, start:]
        amounts = weights * values[slot, start : start + count] if slot < len(values) else weights
        for row in range(count if len(dense) else 0):
            column, amount = columns[row], amounts[row]
            for line in range(len(dense)):
                mixed[column, line] += amount * by_row[row, line]
        for other in range(slot + 1):
            partners = cells[other, start:]
            if other < len(values):
                scales = values[other, start:]
                for row in range(count):
                    coded[columns[row], partners[row]] += amounts[row] * scales[row]
            else:
                for row in range(count):
                    coded[columns[row], partners[row]] += amounts[row]


@compiled
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for row in range(len(one)):
        total += one[row] * other[row]
    return total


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


@compiled
def place_among(bounds: Floats, number: float) -> int:
    """As searchsorted, which is several times slower for its branches."""
    place, left = 0, len(bounds)
    while left > 1:
        half = left >> 1
        place += half * (bounds[np.uint64(place + half - 1)] < number)
        left -= half
    return place + (bounds[np.uint64(place)] < number)
