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
from creditglm.sampling import sampled_rows

_MOST_ROWS = 50_000
_FINEST_COLUMNS = 5  # rows are first matched on each two of so many columns with the most different values
_LEAST_SHARE = 0.02  # of the rows that repeat an earlier person; fewer cannot move a test figure much
_TIMES_CHANCE = 5  # how many times more often than chance the matched rows must agree
_MOST_ROWS_OF_A_PERSON = 100  # on average
_LEAST_CORRELATION = 0.2  # of matched rows' outcomes; loans that are merely alike seldom reach it
_BEYOND_CHANCE = 4.0  # standard errors


def borrower_columns(frame: pd.DataFrame, event: Mask, columns: Sequence[str]) -> tuple[str, ...]:
    """Return those of the columns in which one borrower's rows agree, or none if no borrower seems to repeat.

    A repeating id is preferred, unless the same people also appear under several ids.
    """
    rows = sampled_rows(len(frame), _MOST_ROWS)
    some = frame[list(columns)].iloc[rows]
    ids = [name for name in columns if is_a_borrower_id(frame[name])]
    if not ids:
        return _describing_a_person(some, event[rows], len(rows) / max(len(frame), 1))
    borrower_id = min(ids, key=lambda name: some[name].nunique())
    is_first = ~some[borrower_id].duplicated().to_numpy()
    constant = [name for name in columns if name not in ids and _is_constant_within(some[name], some[borrower_id])]
    return _describing_a_person(some.loc[is_first, constant], event[rows][is_first], 1.0) or (borrower_id,)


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
        if _pairs_that_agree(groups) < _TIMES_CHANCE * chances[start].prod() * _pairs(len(frame)):
            continue
        earlier, later = _matched_rows(groups)
        agreement = (codes[:, earlier] == codes[:, later]).mean(axis=1)
        # A column describes the person if matched rows agree in it nearly always, and not just by chance.
        personal = [place for place in repeating if 1 - agreement[place] <= (1 - chances[place]) / _TIMES_CHANCE]
        earlier, later = _matched_rows(groups := _groups(codes[personal]))
        is_material = len(later) > _LEAST_SHARE * share_sampled * len(frame)
        if is_material and _are_sized_like_people(groups) and _share_outcomes(event, earlier, later):
            found.append((len(later), personal))
    return tuple(frame.columns[sorted(max(found)[1])]) if found else ()


def _are_sized_like_people(groups: Integers) -> bool:
    """A product, or a pile such as all the dormant accounts, would be a large group or far larger than the rest."""
    sizes = np.bincount(groups)
    sizes = sizes[sizes > 1]
    return bool(np.average(sizes, weights=sizes) < min(_MOST_ROWS_OF_A_PERSON, _TIMES_CHANCE * sizes.mean()))


def _share_outcomes(event: Mask, earlier: Integers, later: Integers) -> bool:
    rate = event[np.append(earlier, later)].mean()
    covariance = np.mean((event[earlier] - rate) * (event[later] - rate))
    return bool(covariance > rate * (1 - rate) * max(_LEAST_CORRELATION, _BEYOND_CHANCE / np.sqrt(len(later))))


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
