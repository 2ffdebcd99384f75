"""Lay a history out with one cell for each loan and period. That puts its rows in order without sorting them."""

import numpy as np

from creditglm.arrays import Integers, Mask
from creditglm.data.outcomes.history_values import DEFAULT, FIRST_BUCKET, NO_ROW, NOT_KNOWN
from creditglm.data.outcomes.months import NEVER
from creditglm.solver.kernels import compiled

NEW, EXACT_REPEAT, CONTRADICTION = range(3)


@compiled
def widen_spans(
    loans: Integers, codes: Integers, months: Integers, first: Integers, last: Integers, rows_by_code: Integers
) -> None:
    """Widen each loan's `first` and `last` month to take in a batch of rows. Row i has the month months[codes[i]]."""
    for row in range(len(loans)):
        loan, month = loans[row], months[codes[row]]
        if loan >= 0 and month != NEVER:
            first[loan] = min(first[loan], month)
            last[loan] = max(last[loan], month)
            rows_by_code[codes[row]] += 1


@compiled
def fill_cells(
    loans: Integers,
    period_codes: Integers,
    periods: Integers,
    state_codes: Integers,
    states: Integers,
    origins: Integers,
    cells: Integers,
) -> Integers:
    """Write each row's state into cells[origins[loan] + period]. Return whether each row is new or repeats one."""
    kinds = np.full(len(loans), NEW, np.uint8)
    for row in range(len(loans)):
        loan, period = loans[row], periods[period_codes[row]]
        if loan >= 0 and period != NEVER:
            cell, state = origins[loan] + period, states[state_codes[row]]
            if cells[cell] == NO_ROW:
                cells[cell] = state
            else:
                kinds[row] = EXACT_REPEAT if cells[cell] == state else CONTRADICTION
    return kinds


@compiled
def follow_loans(cells: Integers, starts: Integers, has_closed: Mask, states: int) -> tuple[Integers, Integers, int]:
    """Follow each loan up to its first default.

    Return how many periods after its start each loan defaults, or -1; the number of moves from each state to each,
    where a move to NO_ROW is a loan that closed; and the number of periods in which a loan's state is not known.
    """
    periods_to_default = np.full(len(starts) - 1, -1, np.int32)
    moves, unknown = np.zeros((states, states), np.int64), 0
    for loan in range(len(starts) - 1):
        before = NOT_KNOWN
        for cell in range(starts[loan], starts[loan + 1]):
            state = max(cells[cell], NOT_KNOWN)
            unknown += state == NOT_KNOWN
            moves[before, state] += 1
            before = state
            if state == DEFAULT:
                periods_to_default[loan] = cell - starts[loan]
                break
        if has_closed[loan] and before >= FIRST_BUCKET:
            moves[before, NO_ROW] += 1
    return periods_to_default, moves, unknown
