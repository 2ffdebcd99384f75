"""Guess the columns of a payment history, and the definition of default in it."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from creditglm.data.identifiers import identifies_rows
from creditglm.data.labels import BLANK, holds_dates, holds_numbers, label_of, numbers_of, to_factor
from creditglm.data.naming import mentions, sounds_defaulted, sounds_like_months_on_book
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.table import Table
from creditglm.drafting.endings import USUAL_WINDOW, WINDOW_COMMENT
from creditglm.drafting.labels import Given
from creditglm.errors import DataError, listing
from creditglm.names import Headers
from creditglm.study.data import Source, Target
from creditglm.study.validation import validated

_BATCHES_SEEN = 3
_NEARLY_ALL = 0.9
_PERIOD = r"months?|mth|period|date|dt|time|quarter|year|snapshot|as of|report\w*|yyyymm|ym"
_ARREARS = r"dpd|days|past due|delinq\w*|arrears|late|overdue"
_MONTHS_OF_A_PERIOD = {"quarters?|qtr": 3, "years?|yr|yob": 12}


def first_rows(reader: Reader, source: Source) -> Table:
    """Return the start of a history, which is enough to tell its columns apart."""
    return reader.typed_together(list(islice(reader.raw_batches(source), _BATCHES_SEEN)))


def target_with_history(
    history: Table, source: Source | None, loans: pd.DataFrame, given: Given
) -> tuple[Target, dict[str, str]]:
    """Return the target, and by key what was assumed. Without a `source`, the history is the study's own table."""
    frame, headers, name = history.frame, Headers(history.frame.columns), history.origin.name
    column = headers.require(given.target, name)
    frame = frame.drop(columns=column)
    loan = headers.require(given.loan, name) if given.loan else next(_loan_columns(frame, Headers(loans.columns)), None)
    if loan is None:
        raise DataError(f"{name} has no column that looks like the id of a loan in both tables. Name it with --loan.")
    period = headers.require(given.period, name) if given.period else next(_period_columns(frame, loan), None)
    if period is None:
        raise DataError(f'{name} has no column that looks like the period of each "{loan}". Name it with --period.')

    keys = {"data": source, "loan": loan, "period": period}
    assumed = {"window": WINDOW_COMMENT, "history": "Assumed: a history that stops early without a default was repaid."}
    if holds_numbers(frame[period]) and frame[period].max() < 10_000:
        months = next((length for words, length in _MONTHS_OF_A_PERIOD.items() if mentions(period, words)), 1)
        keys["period_months"] = months  # type: ignore[assignment]
        assumed["history"] += " Its periods are numbers. Check period_months, which says how long each one is."
    if source is None:
        assumed["history"] += " Each row is scored, and a loan's rows stay on one side of the split."
    event, assumed["event"] = _event(history.with_strays()[column], given)
    keys_of_target = {"column": column, "exclude": given.exclude, "history": keys, "window": USUAL_WINDOW}
    return validated(Target, keys_of_target | event), assumed


def _loan_columns(history: pd.DataFrame, of_loans: Headers) -> Iterator[str]:
    shared = [name for name in history if of_loans.find(name) and not holds_dates(history[name])]
    ids = [name for name in shared if identifies_rows(history[name])] or shared * (len(shared) == 1)
    return iter(sorted(ids, key=lambda name: (not history[name].is_unique, history[name].nunique()), reverse=True))


def _period_columns(history: pd.DataFrame, loan: str) -> Iterator[str]:
    """Yield the columns that tell a loan's rows apart: dates first, and a loan's age last."""
    dates = [name for name in history if holds_dates(history[name])]
    numbers = [name for name in history if holds_numbers(history[name]) and (history[name].dropna() % 1 == 0).all()]
    ages = list(filter(sounds_like_months_on_book, numbers))
    labels = [name for name in history if not holds_dates(history[name]) and not holds_numbers(history[name])]
    named = [name for name in (*numbers, *labels) if mentions(name, _PERIOD) and name not in ages]
    for name in (*sorted(dates, key=lambda name: not mentions(name, _PERIOD)), *named, *ages):
        if name != loan and history.duplicated([loan, name]).mean() < 1 - _NEARLY_ALL:
            yield name


def _event(states: pd.Series, given: Given) -> tuple[dict[str, object], str]:
    """Return the keys that define default, and the comment on them."""
    labels = [label for label in to_factor(states).levels if label != BLANK]
    at_least, as_numbers = given.at_least, numbers_of(map(label_of, given.event))
    if at_least is None and np.isfinite(as_numbers).all() and mentions(str(states.name), _ARREARS):
        at_least = float(as_numbers.min())
    if at_least is None:
        others = [label for label in labels if label not in map(label_of, given.event)]
        comment = (
            f"A loan defaults in the first period that has such a label. These are no default: {listing(others, 12)}."
        )
        return {"event": list(given.event), "non_event": list(given.non_event)}, comment
    words = [label for label, number in zip(labels, numbers_of(labels), strict=True) if np.isinf(number)]
    comment = "A loan defaults in the first period in which its arrears reach this."
    if words and not given.non_event:
        comment += (
            " Assumed: the labels under non_event are no default. If one is, list all labels of default as event."
        )
    non_event = list(given.non_event) or [
        word for word in words if word not in given.exclude and not sounds_defaulted(word)
    ]
    return {"event": {"at_least": at_least}, "non_event": non_event}, comment
