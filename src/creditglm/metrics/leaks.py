"""Signs that a column is known only after the outcome. `init`, validation and the gate `leaks` all look for these."""

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, holds_numbers, to_factor
from creditglm.data.naming import sounds_updated
from creditglm.data.outcomes.months import NEVER
from creditglm.data.outcomes.rule import Timeline
from creditglm.metrics.screening import strength_alone

LEAKING_AUC = 0.9  # a bureau score, the strongest honest column, seldom passes 0.85 by itself
_LEAKING_AUC_IF_UPDATED = 0.8
_FEWEST_ROWS = 20
_FOLLOWS_CLOSELY = 0.9  # a rank correlation with how long each loan ran
_FOLLOWS_THE_CALENDAR = 0.99  # and one with its age at the extract, which an honest interest rate may follow loosely
# A mark is suspect if so large a share of the bad loans have it, and so large a share of the rows with it are bad.
# A rarer or less certain one may be a true warning sign.
_SUSPECT_SHARES = ((0.1, 0.99), (0.25, 0.95))

TOO_STRONG = f"almost reproduces the target by itself, with an AUC above {LEAKING_AUC}"
UPDATED = f"is named like a value that was updated later, and has an AUC above {_LEAKING_AUC_IF_UPDATED} by itself"
MARKS_BAD_LOANS = "has a value or a blank that many bad loans have, and hardly any good one"
NAMED_LATER = "is named like something that is known only once the loan has run"
RUN_LENGTH = "measures how long the loan has run"
LEAK_SIGNS = (TOO_STRONG, MARKS_BAD_LOANS, NAMED_LATER, UPDATED)


def sign_of_a_leak(column: pd.Series, bad: Mask, named_later: bool) -> str | None:
    """Return the first of `LEAK_SIGNS` that the column shows, if any."""
    if (area := strength_alone(column, bad)) > LEAKING_AUC:
        return TOO_STRONG
    if _marks_bad_loans(column, bad):
        return MARKS_BAD_LOANS
    if named_later:
        return NAMED_LATER
    return UPDATED if area > _LEAKING_AUC_IF_UPDATED and sounds_updated(str(column.name)) else None


def sign_of_hindsight(column: pd.Series, timeline: Timeline, known_until: int) -> str | None:
    """Return a sign that the column follows the whole life of each loan, and not just its outcome within the window."""
    if holds_numbers(column):
        end = np.minimum(np.minimum(timeline.defaulted, timeline.ended), known_until)
        spans = [(end - timeline.scored, _FOLLOWS_CLOSELY), (end - timeline.started, _FOLLOWS_CLOSELY)]
        spans.append((known_until - timeline.started, _FOLLOWS_THE_CALENDAR))
        ranks = column.rank()
        with np.errstate(divide="ignore", invalid="ignore"):
            for months, most in spans:
                if abs(ranks.corr(pd.Series(months, column.index).rank(), min_periods=_FEWEST_ROWS)) > most:
                    return RUN_LENGTH
    has_defaulted = timeline.defaulted != NEVER
    return sign_of_a_leak(column, has_defaulted, False) if has_defaulted.any() and not has_defaulted.all() else None


def _marks_bad_loans(column: pd.Series, bad: Mask) -> bool:
    """The marks that are tried are being blank and being filled; each level; and being zero or some other number."""
    if holds_numbers(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        is_blank = np.isnan(numbers)
        kinds = is_blank + 2 * (numbers == 0)
    else:
        factor = to_factor(column)
        is_blank, kinds = factor.is_level(BLANK), factor.codes
    rows, defaults = (
        np.append(np.bincount(kinds, amounts), amounts @ ~is_blank) for amounts in (np.ones(len(bad)), 1.0 * bad)
    )
    return any(
        (
            (defaults >= max(_FEWEST_ROWS, of_bad_loans * bad.sum())) & (defaults > are_bad * rows) & (rows < len(bad))
        ).any()
        for of_bad_loans, are_bad in _SUSPECT_SHARES
    )
