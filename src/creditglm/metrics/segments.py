"""Performance and decisions within groups of rows."""

import numpy as np
import pandas as pd

from creditglm.data.labels import BLANK, OTHER, Factor, holds_dates, holds_numbers, to_factor, to_numbers
from creditglm.errors import counted
from creditglm.metrics.scored import Scored
from creditglm.sampling import quantile_edges

LEAST_ROWS = 10  # the figures of a smaller group would be about individual borrowers
_LEAST_ROWS_FOR_A_RATE = 5
_MOST_GROUPS = 24


def group_edges(column: pd.Series) -> tuple[float, ...] | None:
    """Between the fifths of a number that has many values."""
    if holds_dates(column) or not holds_numbers(column) or column.nunique() <= _MOST_GROUPS // 2:
        return None
    numbers = to_numbers(column)
    return tuple(sorted({float(f"{edge:.3g}") for edge in quantile_edges(numbers[np.isfinite(numbers)], 5)} or {0.0}))


def _all_groups(column: pd.Series, edges: tuple[float, ...] | None) -> Factor:
    if holds_dates(column):
        for period in "MQY":
            if (periods := column.dt.to_period(period)).nunique() <= _MOST_GROUPS:
                break
        return to_factor(periods.astype("category"))
    if edges := edges or group_edges(column):
        numbers, names = to_numbers(column), [*(f"up to {edge:,g}" for edge in edges), f"above {edges[-1]:,g}", BLANK]
        return Factor(np.where(np.isfinite(numbers), np.searchsorted(edges, numbers), len(names) - 1), tuple(names))
    return to_factor(column)


def groups_of(column: pd.Series, edges: tuple[float, ...] | None = None) -> Factor:
    """Periods for dates, fifths for numbers with many values, and otherwise the commonest levels."""
    found = _all_groups(column, edges)
    counts = found.counts()
    shown = (counts >= LEAST_ROWS) & (np.argsort(np.argsort(-counts, kind="stable")) < _MOST_GROUPS)
    levels = [level for level, show in zip(found.levels, shown, strict=True) if show]
    return found.recoded(np.where(shown, np.cumsum(shown) - 1, len(levels)).tolist(), [*levels, OTHER])


def note_on_small_groups(column: pd.Series, groups: Factor, edges: tuple[float, ...] | None = None) -> str | None:
    """What a table by group does not show one by one."""
    if not (rows := np.count_nonzero(pooled := groups.is_level(OTHER))):
        return None
    count = len(np.unique(_all_groups(column, edges).codes[pooled]))
    fate = f"are shown together as {OTHER}" if rows >= LEAST_ROWS else "are not shown"
    return (
        f"Too small to judge by themselves: {counted(count, 'group')} with {counted(rows, 'row')} in all. They {fate}."
    )


def swap_set(loans: Scored, decisions: Factor, their_decisions: Factor, rival: str) -> pd.DataFrame:
    """Who would be decided differently, and how they paid. A decision is approve or decline, or has the code -1."""
    (approved, declined, unscored), (approved_before, declined_before, unscored_before) = (
        (one.is_level("approve"), one.is_level("decline"), one.codes < 0) for one in (decisions, their_decisions)
    )
    sets = {
        "approved by both": approved & approved_before,
        "newly approved": approved & declined_before,
        "newly declined": declined & approved_before,
        "declined by both": declined & declined_before,
    }
    with_no_decision = {
        f"approved; the {rival} cannot score them": approved & unscored_before,
        f"declined; the {rival} cannot score them": declined & unscored_before,
        f"not scored; the {rival} approves them": unscored & approved_before,
        f"not scored; the {rival} declines them": unscored & declined_before,
        "scored by neither": unscored & unscored_before,
    }
    sets |= {name: rows for name, rows in with_no_decision.items() if rows.any()}
    lines = {}
    for name, rows in sets.items():
        count, share = np.count_nonzero(rows), loans.mean(rows)
        bad_rate = loans.mean(rows & loans.bad) / share if count >= _LEAST_ROWS_FOR_A_RATE else np.nan
        lines[name] = (count, share, bad_rate)
    return pd.DataFrame.from_dict(lines, orient="index", columns=["rows", "share", "bad_rate"])
