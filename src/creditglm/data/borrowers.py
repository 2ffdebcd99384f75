"""Find the columns that tell which rows are one person's, in a table that does not say so.

If a person is on both sides of a split, a flexible model can recognise them, and its test figures then say nothing
about new people.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from creditglm.arrays import Integers, Mask
from creditglm.data.identifiers import is_a_borrower_id
from creditglm.data.labels import holds_dates, holds_numbers
from creditglm.data.tables.table import row_hashes
from creditglm.sampling import random_fractions, sampled_rows

_MOST_ROWS = 50_000
_FINEST_COLUMNS = 5  # rows are first matched on each two of so many columns with the most different values
_LEAST_SHARE = 0.02  # of the rows that repeat an earlier person; fewer cannot move a test figure much
_TIMES_CHANCE = 5  # how many times more often than chance the matched rows must agree
_MOST_ROWS_OF_A_PERSON = 100  # on average
_LEAST_CORRELATION = 0.2  # of matched rows' outcomes; loans that are merely alike seldom reach it
_FEWEST_PAIRS = 5  # with each outcome twice; one such pair could be the whole correlation of a rare outcome
_BEYOND_CHANCE = 4.0  # standard errors


def borrower_columns(frame: pd.DataFrame, event: Mask, columns: Sequence[str]) -> tuple[str, ...]:
    """Return those of the columns in which one borrower's rows agree, or none if no borrower seems to repeat.

    A repeating id is preferred, unless the same people also appear under several ids.
    """
    rows = sampled_rows(len(frame), _MOST_ROWS)
    rows = rows[random_fractions(rows, seed=1).argsort()]  # in a file that is sorted by outcome, neighbours would agree
    some = frame[list(columns)].iloc[rows]
    share_sampled = len(rows) / max(len(frame), 1)
    ids = [name for name in columns if is_a_borrower_id(frame[name])]
    if not ids:
        person = _describing_a_person(some, event[rows], share_sampled)
        return _id_without_the_name_of_one(some, person, event[rows], share_sampled) or person
    borrower_id = min(ids, key=lambda name: some[name].nunique())
    is_first = ~some[borrower_id].duplicated().to_numpy()
    constant = [name for name in columns if name not in ids and _is_constant_within(some[name], some[borrower_id])]
    return _describing_a_person(some.loc[is_first, constant], event[rows][is_first], 1.0) or (borrower_id,)


def _id_without_the_name_of_one(
    frame: pd.DataFrame, person: tuple[str, ...], event: Mask, share_sampled: float
) -> tuple[str, ...]:
    """Return a column that alone matches far more rows than the `person` columns do, and matches them about as well.

    A person's own attribute, such as an income, matches more rows only by chance, and their outcomes then differ.
    """
    matched = _matched_rows(pd.factorize(row_hashes(frame[list(person)]))[0]) if person else (np.arange(0),) * 2
    for name in person or frame.columns:
        if _acts_as_an_id(frame[name], event, share_sampled):
            alone = _matched_rows(pd.factorize(frame[name])[0])
            matches_more = len(alone[0]) > 1.5 * len(matched[0])
            if matches_more and _correlation(event, *alone) > 0.8 * _correlation(event, *matched):
                return (name,)
    return ()


def _acts_as_an_id(column: pd.Series, event: Mask, share_sampled: float) -> bool:
    """Return whether rows with one value share their outcomes, far more than rows with neighbouring values do.

    A strong predictor makes outcomes alike too, but it does so for neighbouring values as well.
    """
    if holds_dates(column) or column.isna().any() or (holds_numbers(column) and (column != column.round()).any()):
        return False
    groups, values = pd.factorize(column)
    if len(values) * _MOST_ROWS_OF_A_PERSON < len(column) or not _could_be_people(groups, event, share_sampled):
        return False
    in_order = np.unique(groups, return_index=True)[1][values.argsort()]
    of_neighbours = max(_correlation(event, in_order[:-1], in_order[1:]), 0)
    return _correlation(event, *_matched_rows(groups)) - of_neighbours > _LEAST_CORRELATION


def _is_constant_within(column: pd.Series, ids: pd.Series) -> bool:
    return bool((column.groupby(ids, observed=True).nunique(dropna=False) == 1).all())


def _describing_a_person(frame: pd.DataFrame, event: Mask, share_sampled: float) -> tuple[str, ...]:
    """Look for rows that agree in several columns far more often than chance allows, and that share their outcomes."""
    if frame.shape[1] < 2 or event.all() or not event.any():
        return ()
    codes = np.array([pd.factorize(column, use_na_sentinel=False)[0] for _, column in frame.items()])
    chances = np.array([_pairs_that_agree(line) / _pairs(len(frame)) for line in codes])
    repeating = [place for place in np.argsort(chances, kind="stable") if 0 < chances[place] < 1]
    found: list[tuple[int, list[int]]] = []
    for start in [*map(list, combinations(repeating[:_FINEST_COLUMNS], 2)), repeating] if len(repeating) > 1 else ():
        groups = _groups(codes[start])
        if _pairs_that_agree(groups) <= _TIMES_CHANCE * chances[start].prod() * _pairs(len(frame)):
            continue
        earlier, later = _matched_rows(groups)
        agreement = (codes[:, earlier] == codes[:, later]).mean(axis=1)
        # A column describes the person if matched rows agree in it nearly always, and not just by chance.
        personal = [place for place in repeating if 1 - agreement[place] <= (1 - chances[place]) / _TIMES_CHANCE]
        if _could_be_people(groups := _groups(codes[personal]), event, share_sampled):
            found.append((len(frame) - int(groups.max()), personal))
    return tuple(frame.columns[sorted(max(found)[1])]) if found else ()


def _could_be_people(groups: Integers, event: Mask, share_sampled: float) -> bool:
    """Return whether enough rows repeat a group, the groups are small, and the rows of a group share their outcomes.

    The loans of one product form a large group. Dormant accounts, with zeros everywhere, form one that is far larger
    than all the others.
    """
    earlier, later = _matched_rows(groups)
    if len(later) <= _LEAST_SHARE * share_sampled * len(groups):
        return False
    sizes = np.bincount(groups)
    sizes = sizes[sizes > 1]
    are_small = np.average(sizes, weights=sizes) < min(_MOST_ROWS_OF_A_PERSON, _TIMES_CHANCE * sizes.mean())
    both_of_the_rarer = min(np.count_nonzero(side[earlier] & side[later]) for side in (event, ~event))
    least_correlation = max(_LEAST_CORRELATION, _BEYOND_CHANCE / np.sqrt(len(later)))
    return bool(
        are_small and both_of_the_rarer >= _FEWEST_PAIRS and _correlation(event, earlier, later) > least_correlation
    )


def _correlation(event: Mask, one: Integers, other: Integers) -> float:
    """Return the correlation of the outcomes within these pairs of rows."""
    rate = event[np.append(one, other)].mean() if len(one) else 0
    return float(np.mean((event[one] - rate) * (event[other] - rate)) / (rate * (1 - rate))) if 0 < rate < 1 else 0.0


def _groups(codes: Integers) -> Integers:
    groups = codes[0]
    for line in codes[1:]:
        groups = pd.factorize(groups * (line.max() + 1) + line)[0]
    return groups


def _matched_rows(groups: Integers) -> tuple[Integers, Integers]:
    """Return pairs of rows: each row that repeats a group, with the row of that group before it."""
    order = np.argsort(groups, kind="stable")
    repeats = np.flatnonzero(np.diff(groups[order]) == 0)
    return order[repeats], order[repeats + 1]


def _pairs_that_agree(codes: Integers) -> float:
    return float(np.sum(_pairs(np.bincount(codes))))


def _pairs(rows: int | Integers) -> np.ndarray:
    return np.asarray(rows * (rows - 1) / 2)
