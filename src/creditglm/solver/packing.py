"""Join the slots of factors with few levels, so that a pass over many rows has about half as many to go through.

A joined slot has a column for each combination of its members' columns. The design X is the packed one times E.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from creditglm.arrays import Integers
from creditglm.solver.design import CELL_TYPE, Design
from creditglm.solver.kernels import compiled

_MOST_COMBINATIONS = 400  # the cross-products of two joined slots then stay in the processor's cache
_MOST_COLUMNS = 1_000


@dataclass(frozen=True)
class Packed:
    design: Design
    expansion: sparse.csr_array  # E


def packed(design: Design) -> Packed | None:
    """None if there is little to gain."""
    if len(design.values) or len(design.cells) < 2:
        return None
    # A slot fills a run of columns, or else none. That counts as one more, after the run.
    firsts = design.cells.min(axis=1).astype(np.intp)
    past_the_last = np.array([((cells + 1) * (cells < design.width)).max() for cells in design.cells], dtype=np.intp)
    sizes = np.maximum(past_the_last - firsts, 0) + 1
    groups = _groups(sizes)
    if len(groups) == len(sizes) or sum(sizes[group].prod() for group in groups) > _MOST_COLUMNS:
        return None

    width, columns_of_each = len(design.dense), [design.dense_columns[:, None]]
    cells = np.zeros((len(groups), len(design)), dtype=CELL_TYPE)
    for line, group in zip(cells, groups, strict=True):
        for slot in group:
            _append_digit(line, design.cells[slot], firsts[slot], sizes[slot])
        line += width
        places = np.indices(sizes[group]).reshape(len(group), -1).T
        columns_of_each.append(np.where(places == sizes[group] - 1, design.width, places + firsts[group]))
        width += len(places)

    ends = np.append(0, np.cumsum(np.concatenate([np.full(*one.shape) for one in columns_of_each])))
    columns = np.concatenate([one.ravel() for one in columns_of_each])
    expansion = sparse.csr_array((np.ones(len(columns)), columns, ends), (width, design.width + 1))[:, :-1]
    return Packed(replace(design, width=width, dense_columns=np.arange(len(design.dense)), cells=cells), expansion)


@compiled
def _append_digit(codes: Integers, cells: Integers, first: int, base: int) -> None:
    for row in range(len(codes)):
        codes[row] = codes[row] * base + min(cells[row] - first, base - 1)


def _groups(sizes: np.ndarray) -> list[list[int]]:
    """The largest first, each with the first group that has room for it."""
    groups: list[list[int]] = []
    for slot in np.argsort(-sizes, kind="stable").tolist():
        group = next((one for one in groups if sizes[one].prod() * sizes[slot] <= _MOST_COMBINATIONS), None)
        if group is None:
            groups.append([slot])
        else:
            group.append(slot)
    return groups
