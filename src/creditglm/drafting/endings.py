"""Guess which columns say when each loan was made and when it ended, and what each status means."""

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.labels import BLANK, to_factor
from creditglm.data.naming import mentions, sounds_defaulted, sounds_like_the_day_of_the_loan, sounds_open
from creditglm.data.outcomes.months import NEVER, months_of
from creditglm.data.tables.dates import dates_from_numbers
from creditglm.data.tables.table import Table
from creditglm.drafting.evidence import is_a_date_as_a_number
from creditglm.errors import listing
from creditglm.study.data import Target, Window

USUAL_WINDOW = Window(months=12)
WINDOW_COMMENT = "Assumed: a 12-month PD. Younger loans are left out. creditglm vintages helps to choose the window."
_MONTHS_TO_CHARGE_OFF = 5  # after the last payment; a loan is usually charged off at 120 days past due
_NEARLY_ALL = 0.9
_LAST_PAYMENT = r"(last|latest|final) (pymnt|pmt|pay\w*|repayment|paid|inst?all?ment)"
_ENDED = (
    r"end(ed)?|clos(e|ed|ing|ure)|terminat\w*|settled|exit|paid off|pay ?off|resol\w*|finish\w*|status|outcome"
    r"|ende|beendet|fin|cierre|cl[oô]ture"
)
_NOT_AN_END = r"birth|dob|next|first|matur\w*|due|pull|snapshot|as of|extract\w*|report\w*|updated?|plan\w*|sched\w*"
_REPAID = r"(pre|re)?paid|closed|settled|matured|completed|finished|good"


def day_of_the_loan(dates: pd.DataFrame) -> str | None:
    """Return the column of dates that seems to say when each loan was made."""
    usable = _possible_starts(dates)
    return next(filter(sounds_like_the_day_of_the_loan, usable), next(iter(usable), None))


def start_and_end(dates: pd.DataFrame, is_default: Mask) -> tuple[str, str] | None:
    """Return the columns that say when each loan was made and when it ended, if the table seems to have both.

    Unless a name tells, the start is the latest date that comes before the end. Earlier ones are about the customer.
    """
    starts = _possible_starts(dates)
    latest_first = sorted(starts, key=lambda name: dates[name].median(), reverse=True)
    for start in list(filter(sounds_like_the_day_of_the_loan, starts)) or latest_first:
        if end := _column_of_ends(dates, start, is_default):
            return start, end
    return None


def _possible_starts(dates: pd.DataFrame) -> list[str]:
    not_a_start = f"{_ENDED}|birth|dob|last|next|earliest|matur\\w*"
    return [name for name, column in dates.items() if column.notna().all() and not mentions(name, not_a_start)]


def dates_in(table: Table) -> pd.DataFrame:
    """Return the table's columns of dates, with those that are written as numbers, such as 202403."""
    dates = {}
    for name, column in table.frame.items():
        if table.types[name].kind == "date":
            dates[name] = column
        elif table.types[name].kind == "number" and is_a_date_as_a_number(column):
            as_dates = pd.Series(dates_from_numbers(column.to_numpy()), column.index)
            dates |= {name: as_dates} if as_dates.count() == column.count() else {}
    return pd.DataFrame(dates, table.frame.index)


def _column_of_ends(dates: pd.DataFrame, made_on: str, is_default: Mask) -> str | None:
    """Return the column of dates that seems to say when each loan defaulted, or failing that its last payment."""
    started, ranks = months_of(dates[made_on]), dict[str, tuple[bool, ...]]()
    for name in dates.columns.drop(made_on):
        months = months_of(dates[name])
        of_defaults = months[is_default]
        follows_the_start = ((of_defaults != NEVER) & (of_defaults > started[is_default])).mean() >= _NEARLY_ALL
        if follows_the_start and len(set(of_defaults)) > 1 and not mentions(name, _NOT_AN_END):
            is_blank_while_open = (months[~is_default] == NEVER).mean() > 1 - _NEARLY_ALL
            signs = sounds_defaulted(name), mentions(name, _ENDED), mentions(name, _LAST_PAYMENT), is_blank_while_open
            ranks |= {name: signs} if any(signs) else {}
    return max(ranks, key=ranks.__getitem__, default=None)


def target_with_endings(recorded: Target, status: pd.Series, ends: pd.Series) -> tuple[Target, dict[str, str]]:
    """Return the target with `ended_on`, a window and a meaning for each status; and the comments on its keys."""
    is_the_last_payment = mentions(str(ends.name), _LAST_PAYMENT)
    factor, months = to_factor(status), months_of(ends)
    latest = months[months != NEVER].max()

    def is_running(label: str) -> bool:
        own = months[factor.is_level(label)]
        pays_still = is_the_last_payment and np.mean(own >= latest - 1) > 0.5
        return not mentions(label, _REPAID) and len(factor.levels) > 2 and bool((own == NEVER).all() or pays_still)

    others = [label for label in factor.levels if label not in (*recorded.event_labels, BLANK)]
    unsaid = [label for label in others if label not in (*recorded.non_event, *recorded.exclude)]
    defaults = list(filter(sounds_defaulted, unsaid))
    still_open = [
        one for one in others if sounds_open(one) or (one in unsaid and one not in defaults and is_running(one))
    ]
    left = [label for label in unsaid if label not in (*defaults, *still_open)]
    repaid = [label for label in recorded.non_event if label not in still_open]
    repaid += left if len(left) == 1 and not repaid else [label for label in left if mentions(label, _REPAID)]

    assumed = {
        "ended_on": "Assumed: for a loan that defaulted, this is the day of its default.",
        "window": WINDOW_COMMENT,
        **({"event": f"Assumed: these are defaults too: {listing(defaults)}."} if defaults else {}),
        **(
            {"open": "Assumed: these loans are running. They are good unless they default in the window."}
            if still_open
            else {}
        ),
    }
    window = USUAL_WINDOW
    if is_the_last_payment:
        window = Window(months=window.months, lag=_MONTHS_TO_CHARGE_OFF)
        assumed["ended_on"] = (
            "The table has no day of default, so a default is dated by the loan's last payment. "
            "A default that has no last payment is taken for a loan that never paid."
        )
        assumed["window"] += f" Assumed too: a default shows in the status {window.lag} months after the last payment."
    changes = {
        "event": (*recorded.event_labels, *defaults),
        "non_event": tuple(repaid),
        "open": tuple(still_open),
        "exclude": tuple(label for label in recorded.exclude if label not in still_open),
        "ended_on": ends.name,
        "ended_on_is": "last_payment" if is_the_last_payment else "end",
        "window": window,
    }
    return recorded.model_copy(update=changes), assumed
