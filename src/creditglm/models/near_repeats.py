"""Numbers that nearly repeat each other, such as a loan's amount and its instalment.

Fitted together they can trade large opposite effects, and then only the sum says anything about an applicant.
"""

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.features.rows import EncodedRows
from creditglm.models.record import ModelRecord
from creditglm.sampling import sampled_rows
from creditglm.scoring.reasons import column_effects
from creditglm.solver.design import Design

_NEARLY_THE_SAME, _MUCH_ALIKE = 0.98, 0.9  # correlations of ranks
_OPPOSITE = -(0.01**2)  # the covariance of two effects
_LARGE_PILE = 0.2  # of the rows
_ROWS_COMPARED = 500


def near_repeats(numbers: dict[str, Floats]) -> dict[str, str]:
    """Each column whose ranks are all but those of an earlier one, with that one."""
    (names, are_alike), repeats = _alike(numbers, _NEARLY_THE_SAME), dict[str, str]()
    for later, earlier in zip(*np.nonzero(np.tril(are_alike)), strict=True):
        if names[earlier] not in repeats:
            repeats.setdefault(names[later], names[earlier])
    return repeats


def reasons_counted_with(record: ModelRecord, design: Design, rows: EncodedRows) -> dict[str, str]:
    """Alike numbers with opposite effects all count toward the one whose effect goes most with their sum."""
    some, columns = sampled_rows(len(design), _ROWS_COMPARED), record.layout.columns
    numbers = (name for name in columns if record.encoding.columns[name].kind == "numeric")
    names, are_alike = _alike({name: np.asarray(rows.column(name).values)[some] for name in numbers}, _MUCH_ALIKE)
    if not are_alike.any():
        return {}
    from scipy.sparse.csgraph import connected_components

    covariances = np.cov(column_effects(record, design, rows)(some)[list(map(columns.index, names))])
    _, groups = connected_components(are_alike & (covariances < _OPPOSITE))
    together = groups[:, None] == groups
    with_the_sum = np.where(together, covariances, 0).sum(axis=0)
    leaders = np.where(together, with_the_sum, -np.inf).argmax(axis=1)
    return {name: names[leader] for name, leader in zip(names, leaders, strict=True) if names[leader] != name}


def _alike(numbers: dict[str, Floats], least_correlation: float) -> tuple[list[str], Mask]:
    """The columns that can be compared, and for each two whether they are alike."""
    ranks = {name: found for name, values in numbers.items() if (found := _ranks(values)) is not None}
    if len(ranks) < 2:
        return [], np.zeros((0, 0), dtype=bool)
    return list(ranks), np.abs(np.corrcoef(list(ranks.values()))) - np.eye(len(ranks)) > least_correlation


def _ranks(values: Floats) -> Floats | None:
    """Blanks are in the middle. A column with a large pile has none, since two may share only their zeros."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if counts.max() >= _LARGE_PILE * len(values):
        return None
    blank = np.isnan(values)
    return np.where(blank, 0.5, (np.cumsum(counts) - counts / 2)[places] / np.count_nonzero(~blank))
