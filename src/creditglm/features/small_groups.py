"""A column that sets only a few rows apart, as a rare flag or combination does, is emptied and so not estimated."""

from dataclasses import replace
from functools import partial

import numpy as np

from creditglm.arrays import Floats, Integers
from creditglm.solver.problem import Problem, Rows


def without_small_groups(problem: Rows, fewest: int, has_an_intercept: bool, spared: set[int]) -> Rows:
    """The slots that fill the `spared` columns stay as they are."""
    design = problem.sample.design
    slots = [place for place, cells in enumerate(design.cells) if cells[0] not in spared]
    usual = np.median(design.dense[:, : 2 * fewest - 1], axis=1)
    unusual, rows_by_slot = problem.total(partial(_counts, usual, slots, fewest))
    lines, emptied_by_slot = np.flatnonzero((unusual > 0) & (unusual < fewest)), dict[int, Integers]()
    for place, rows in zip(slots, rows_by_slot, strict=True):
        emptied, in_no_column = np.flatnonzero((rows[:-1] > 0) & (rows[:-1] < fewest)), rows[-1]
        would_stand_alone = in_no_column < fewest and (in_no_column or len(emptied))
        if would_stand_alone and has_an_intercept and place >= len(design.values):
            emptied = np.append(emptied, rows.argmax())  # the largest group shares the intercept with them
        if len(emptied):
            emptied_by_slot[place] = emptied
    return problem.changed(partial(_emptied, lines, emptied_by_slot)) if len(lines) or emptied_by_slot else problem


def _counts(usual: Floats, slots: list[int], fewest: int, problem: Problem) -> tuple[Integers, Integers]:
    """For each dense column, the rows with an unusual value, or enough of them. For each slot, the rows by column."""
    design = problem.design
    unusual = np.count_nonzero(design.dense[:, :1000] != usual[:, None], axis=1)
    for line in np.flatnonzero(unusual < fewest):
        unusual[line] = np.count_nonzero(design.dense[line] != usual[line])
    return unusual, np.array([np.bincount(design.cells[place], minlength=design.width + 1) for place in slots])


def _emptied(lines: Integers, by_slot: dict[int, Integers], problem: Problem) -> Problem:
    design = replace(problem.design, dense=problem.design.dense.copy(), cells=problem.design.cells.copy())
    design.dense[lines] = 0
    for place, columns in by_slot.items():
        design.cells[place, np.isin(design.cells[place], columns)] = design.width
    return replace(problem, design=design)
