"""Outcomes by the levels of a column, with no model in between."""

import numpy as np
import pandas as pd

from creditglm.data.labels import Factor, holds_numbers, to_factor
from creditglm.errors import FormulaError
from creditglm.features.functions import check_formula
from creditglm.features.pooling import pool_of
from creditglm.features.sample import Sample
from creditglm.features.values import as_factor
from creditglm.formula.terms import expand
from creditglm.formula.tree import backticked
from creditglm.names import Headers

_MOST_LEVELS_TABULATED = 200


def cross_table(sample: Sample, expression: str) -> pd.DataFrame:
    loans = sample.loans
    headers = list(loans.frame.columns)
    header = None if "(" in expression and expression not in headers else Headers(headers).require(expression)
    text = f"{backticked(loans.outcome.column)} ~ {expression if header is None else backticked(header)}"
    check_formula(text)
    variable = expand(text, headers).variables()[0]
    value = sample.rows.value(variable) if header is None else _levels(sample, header)
    factor = as_factor(value)
    if factor is None or len(factor.levels) > _MOST_LEVELS_TABULATED:
        raise FormulaError(f"{expression} has too many values for a cross-table. Band it with cut().")

    weights = loans.row_weights / (sample.side.share if sample.side else 1)
    events, others = (
        np.bincount(factor.codes, weights * side, len(factor.levels)) for side in (loans.event, ~loans.event)
    )
    table = pd.DataFrame({"events": events, "non_events": others}, pd.Index(factor.levels, name=header or expression))
    with np.errstate(all="ignore"):
        table["event_rate"] = events / (events + others)
        table["log_odds"] = np.log(events) - np.log(others)
        table["odds_ratio"] = np.exp(table["log_odds"] - table["log_odds"].iloc[0])
    if sample.side:  # so they are estimates
        return table.round({"events": 0, "non_events": 0}).rename(columns=lambda name: f"estimated_{name}")
    return table.astype({"events": int, "non_events": int}) if loans.weights is None else table


def _levels(sample: Sample, header: str) -> Factor:
    """Pooled as a model would have them."""
    found = to_factor(sample.loans.frame[header])
    if len(found.levels) > _MOST_LEVELS_TABULATED and holds_numbers(sample.loans.frame[header]):
        return found
    pool = pool_of(found, found.levels, sample.evidence, sample.rows.options)
    return found.with_levels(pool.levels_left_of(found.levels), dict.fromkeys(pool.labels, pool.level))
