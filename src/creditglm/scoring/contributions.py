"""Each column's contribution to an applicant's risk, against the average training applicant.

A term's effect is its part of the linear predictor, less the training rows' mean of that. Each term counts
toward the columns that it is made from; one with several, such as an interaction, is shared equally. A smooth
pair is shared by Shapley's rule, so that a column at its safest value gets no blame for what the other one does.
"""

from collections.abc import Callable

import numpy as np

from creditglm.arrays import Floats, Integers
from creditglm.features.layout import Layout
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.models.record import ModelRecord
from creditglm.models.smooth_terms import PlacedSmooth, smooth_terms
from creditglm.solver.design import Design
from creditglm.solver.problem import Rows


def mean_effects(layout: Layout, beta: Floats, problem: Rows, rows: EncodedRows) -> dict[str, float]:
    """The baseline: each column's mean part of the training rows' linear predictors."""
    amounts = problem.totals_by_column.copy()
    for pair in _pairs(layout, rows.encoding):
        amounts[pair.span] = pair.cell_shares * problem.total_weight
    totals = amounts @ parts_by_column(layout, beta, rows.encoding)[:-1]
    for part, shares in zip(layout.offsets, _offset_shares(layout), strict=True):
        totals += np.average(rows.value(part.node), weights=problem.sample.weights) * problem.total_weight * shares
    return dict(zip(layout.columns, (totals / problem.total_weight).tolist(), strict=True))


def column_effects(record: ModelRecord, design: Design, rows: EncodedRows) -> Callable[[Integers], Floats]:
    """A function that gives, for each column and each of some rows, how much riskier than average it makes the row."""
    layout, toward_default = record.layout, record.outcome.toward_default
    beta = record.beta()
    if whole := record.whole_points:
        design, points = whole.in_points(layout, design, beta)
        beta = points / whole.per_unit
    parts, shares = parts_by_column(layout, beta, record.encoding), layout.shares
    owners = [np.flatnonzero(shares[cells.min(initial=design.width)]) for cells in design.cells]  # a slot is one term's
    baseline = np.array([record.baseline[column] for column in layout.columns])
    offsets = [rows.value(part.node) for part in layout.offsets]

    def of_rows(these: Integers) -> Floats:
        some = design.take(these)
        behind = parts[some.dense_columns].T @ some.dense - baseline[:, None]
        for slot, cells in enumerate(some.cells):
            for column in owners[slot]:
                effects = parts[:, column].take(cells)
                behind[column] += effects * some.values[slot] if slot < len(some.values) else effects
        for offset, its_shares in zip(offsets, _offset_shares(layout), strict=True):
            behind += np.outer(its_shares, offset[these])
        return behind * toward_default

    return of_rows


def parts_by_column(layout: Layout, beta: Floats, encoding: Encoding) -> Floats:
    """Each coefficient, and a zero that stands for none, divided among the table's columns."""
    parts = layout.shares * np.append(beta, 0.0)[:, None]
    for pair in _pairs(layout, encoding):
        both, lead = beta[pair.span], (pair.averaged(beta, 0) - pair.averaged(beta, 1).T).ravel()
        first, second = (layout.equally(argument.columns()) for argument in pair.call.arguments)
        parts[pair.span] = np.outer(both + lead, first) / 2 + np.outer(both - lead, second) / 2
    return parts


def _pairs(layout: Layout, encoding: Encoding) -> list[PlacedSmooth]:
    return [term for term in smooth_terms(layout, encoding) if term.is_a_pair]


def _offset_shares(layout: Layout) -> list[Floats]:
    return [layout.equally(part.node.columns()) for part in layout.offsets]
