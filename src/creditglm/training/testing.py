"""Score every test row of a large table with all variants, in one pass."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.loans import LoanPart, Loans
from creditglm.data.roles import Roles
from creditglm.data.sides import Side
from creditglm.features.rows import EncodedRows, Encoding
from creditglm.metrics.grouping import Grouped
from creditglm.metrics.scored import Scored
from creditglm.metrics.strategy import Stakes
from creditglm.models.model import Model
from creditglm.study.decisions import Economics


class TestRows(NamedTuple):
    scored: dict[str, Grouped]  # by model; of the rows that all of them can score
    unscored: int
    unscored_by_cause: dict[str, int]


def score_test_rows(
    side: Side, models: dict[str, tuple[Model, Floats]], encoding: Encoding, economics: Economics | None, roles: Roles
) -> TestRows:
    """Each model comes with the cutoffs at which its counts must be exact. `encoding` is that of them all."""
    return side.parts.total(
        partial(_totals, models, encoding, economics, roles, side.design_effect()), "Scoring the test rows"
    )


def outcomes(loans: Loans) -> Scored:
    """All variants share these arrays, and put in their own probabilities."""
    return Scored.of(loans, np.empty(len(loans)))


def stakes_of(loans: Loans, rows: Mask, economics: Economics | None, roles: Roles) -> Stakes | None:
    if economics is None:
        return None
    exposure, lgd, margin = (
        loans.frame[roles.money[value]].to_numpy() if isinstance(value, str) else np.full(len(loans), value)
        for value in (economics.exposure, economics.lgd, economics.margin)
    )
    return Stakes(exposure * lgd, exposure * margin).take(rows)


def _totals(
    models: dict[str, tuple[Model, Floats]],
    encoding: Encoding,
    economics: Economics | None,
    roles: Roles,
    design_effect: float,
    part: LoanPart,
) -> TestRows:
    loans, probabilities, causes = part.loans, {}, dict[str, int]()
    rows = EncodedRows(loans.frame, encoding)
    for name, (model, _) in models.items():
        prediction = model.prediction(rows)
        probabilities[name] = prediction.probability
        causes |= {fault.cause: int(np.count_nonzero(fault.rows)) for fault in prediction.faults}
    is_scored = ~np.isnan(sum(probabilities.values()))
    weights = loans.row_weights[is_scored]
    known = Scored(np.empty(0), loans.event[is_scored], weights, squares=design_effect * weights**2)
    stakes = stakes_of(loans, is_scored, economics, roles)
    scored = {
        name: Grouped.of(replace(known, probability=probabilities[name][is_scored]), cutoffs, stakes)
        for name, (_, cutoffs) in models.items()
    }
    return TestRows(scored, len(loans) - len(known), causes)
