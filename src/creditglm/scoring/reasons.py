"""Why a row is declined: the columns that put it furthest behind the average training applicant.

A term's effect is its part of the linear predictor, less the training rows' mean of that. Each term counts
toward the columns that it is made from; one with several, such as an interaction, is shared equally.
"""

import numpy as np

from creditglm.arrays import Floats, Integers
from creditglm.features.layout import Layout
from creditglm.features.rows import EncodedRows
from creditglm.models.record import ModelRecord
from creditglm.solver.design import Design
from creditglm.solver.problem import Problem
from creditglm.threads import for_each_block

MOST_REASONS = 4
_NEGLIGIBLE = 1e-9


def mean_effects(layout: Layout, beta: Floats, problem: Problem, rows: EncodedRows) -> dict[str, float]:
    """The baseline: each column's mean part of the training rows' linear predictors."""
    weights = np.ones(len(problem)) if problem.weights is None else problem.weights
    totals = (problem.design.totals(weights) * beta) @ _shares(layout)[:-1]
    for part, shares in zip(layout.offsets, _offset_shares(layout), strict=True):
        totals += (rows.value(part.node) @ weights) * shares
    return dict(zip(layout.columns, (totals / problem.total_weight).tolist(), strict=True))


def reason_codes(record: ModelRecord, design: Design, rows: EncodedRows, declined: Integers) -> Integers:
    """For each rank and row, the reason's place in `layout.columns`; -1 where there is none."""
    layout, codes = record.layout, np.full((MOST_REASONS, len(design)), -1, dtype=np.int16)
    if not layout.columns:
        return codes
    toward_default = record.outcome.toward_default
    shares, padded = _shares(layout) * toward_default, np.append(record.beta(), 0.0)
    baseline = np.array([record.baseline[column] for column in layout.columns]) * toward_default
    offsets = [rows.value(part.node) * toward_default for part in layout.offsets]

    def fill(block: slice) -> None:
        these = declined[block]
        some = design.take(these)
        behind = (shares * padded[:, None])[some.dense_columns].T @ some.dense - baseline[:, None]
        for slot, cells in enumerate(some.cells):
            effects = padded.take(cells) * some.values[slot] if slot < len(some.values) else padded.take(cells)
            owners = shares[cells.min(initial=design.width)]  # a slot's columns are all of one term
            for column in np.flatnonzero(owners):
                behind[column] += owners[column] * effects
        for offset, owners in zip(offsets, _offset_shares(layout), strict=True):
            behind += np.outer(owners, offset[these])
        behind, places = behind.T.copy(), np.arange(len(these))
        for rank in range(MOST_REASONS):
            worst = behind.argmax(axis=1)
            codes[rank, these] = np.where(behind[places, worst] > _NEGLIGIBLE, worst, -1)
            behind[places, worst] = 0

    for_each_block(fill, len(declined))
    return codes


def _shares(layout: Layout) -> Floats:
    """How each column of the design, and one more that stands for none, divides among the table's columns."""
    shares = np.zeros((layout.width + 1, len(layout.columns)))
    for term, span in layout.placed_terms:
        shares[span] = _equally(term.source_columns(), layout)
    return shares


def _offset_shares(layout: Layout) -> list[Floats]:
    return [_equally(part.node.columns(), layout) for part in layout.offsets]


def _equally(sources: list[str], layout: Layout) -> Floats:
    shares = np.zeros(len(layout.columns))
    shares[[layout.columns.index(source) for source in sources]] = 1 / len(sources)
    return shares
