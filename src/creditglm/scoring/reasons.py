"""Why a row is declined: the columns that put it furthest behind the average training applicant.

A term's effect is its part of the linear predictor, less the training rows' mean of that. Each term counts
toward the columns that it is made from; one with several, such as an interaction, is shared equally. A smooth
pair is shared by Shapley's rule, so that a column at its safest value is no reason for what the other one does.
Alike numbers with opposite effects give one reason for their sum, where its column is itself behind.
"""

from collections.abc import Callable

import numpy as np

from creditglm.arrays import Floats, Integers
from creditglm.features.layout import Layout
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.models.record import ModelRecord
from creditglm.models.smooth_terms import PlacedSmooth, smooth_terms
from creditglm.solver.design import Design
from creditglm.solver.kernels import compiled
from creditglm.solver.problem import Rows
from creditglm.threads import for_each_block

MOST_REASONS = 4
_NEGLIGIBLE, _NEGLIGIBLE_IF_SMOOTH = 1e-9, 0.01  # a smooth term that shrank away is not quite zero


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


def negligible_effect(record: ModelRecord) -> float:
    return _NEGLIGIBLE_IF_SMOOTH if record.smooths else _NEGLIGIBLE


def tie_breaks(record: ModelRecord) -> Floats:
    """Taken from each column's effect, so that of two equal ones the first leads, however they were rounded."""
    return np.arange(len(record.layout.columns), dtype=np.float64) * 1e-12


def counted_together(record: ModelRecord) -> dict[int, list[int]]:
    """By places in `layout.columns`: each column that stands for others, with those."""
    place, groups = record.layout.columns.index, dict[int, list[int]]()
    for other, leader in record.counted_with.items():
        groups.setdefault(place(leader), []).append(place(other))
    return groups


def reason_codes(record: ModelRecord, design: Design, rows: EncodedRows, declined: Integers) -> Integers:
    """For each rank and row, the reason's place in `layout.columns`; -1 where there is none."""
    codes = np.full((MOST_REASONS, len(design)), -1, dtype=np.int16)
    if not (record.layout.columns and len(declined)):
        return codes
    effects, negligible = column_effects(record, design, rows), negligible_effect(record)

    def fill(block: slice) -> None:
        behind = effects(declined[block])
        for leader, others in counted_together(record).items():
            own = behind[leader]
            behind[leader], behind[others] = np.where(own > negligible, own + behind[others].sum(axis=0), 0), 0
        _rank(behind, tie_breaks(record), negligible, declined[block], codes)

    for_each_block(fill, len(declined))
    return codes


@compiled
def _rank(behind: Floats, tie_breaks: Floats, negligible: float, rows: Integers, codes: Integers) -> None:
    """A rank at a time, across all these rows, so that no branch depends on a borrower."""
    for rank in range(len(codes)):
        most, worst = np.full(len(rows), negligible), np.full(len(rows), -1)
        for column in range(len(behind)):
            effects, tie_break = behind[column], tie_breaks[column]
            for place in range(len(rows)):
                effect, so_far, its_column = effects[place] - tie_break, most[place], worst[place]
                most[place] = effect if effect > so_far else so_far
                worst[place] = column if effect > so_far else its_column
        for place, row in enumerate(rows):
            codes[rank, row] = worst[place]
            behind[max(worst[place], 0), place] = 0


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
