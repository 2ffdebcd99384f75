"""Training and test rows, and folds within the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.loans import Loans
from creditglm.data.tables.table import row_hashes
from creditglm.data.validated import ValidatedData
from creditglm.errors import DataError, counted
from creditglm.study.data import SplitRule

FOLDS = 5
LEAST_OF_EACH_CLASS = {"training": FOLDS, "test": 2}
_ONE_FOLD_ROWS, _ONE_FOLD_EVENTS = 100_000, 5_000  # from here on, a fifth of the rows judges well enough


@dataclass(frozen=True)
class Split:
    data: ValidatedData
    train: Loans
    test: Loans
    description: str
    folds: list[Mask]  # for each fold, the training rows that it holds out

    @property
    def held_out(self) -> Mask:
        return np.any(self.folds, axis=0)


def split_rows(data: ValidatedData, rule: SplitRule) -> Split:
    if data.test_loans is not None:
        train, test, description = data.loans, data.test_loans, "given test data"
    else:
        is_test, description = _test_rows(data, rule)
        train, test = data.loans.take(~is_test), data.loans.take(is_test)
    for side, loans in (("training", train), ("test", test)):
        for of_event in (True, False):
            if (count := np.count_nonzero(loans.event == of_event)) < LEAST_OF_EACH_CLASS[side]:
                raise DataError(
                    f"The split ({description}) leaves {counted(count, f'{side} row')} with the outcome "
                    f"{loans.outcome.labels(of_event)}, and {LEAST_OF_EACH_CLASS[side]} are needed. "
                    "Change the split, or add rows."
                )
    return Split(data, train, test, description, _folds(train, data.roles.group, rule.seed))


def _test_rows(data: ValidatedData, rule: SplitRule) -> tuple[Mask, str]:
    frame, roles = data.loans.frame, data.roles
    if roles.split_date:
        dates = frame[roles.split_date]
        start = pd.Timestamp(rule.test_from or dates.quantile(1 - rule.test_size, interpolation="higher"))
        return (dates >= start).to_numpy(), f"out of time, testing from {start:%Y-%m-%d}"
    drawn = f"{rule.test_size * 100:g}% for testing, seed {rule.seed}"
    if key := roles.group or roles.id:
        return _lots(frame[key], rule.seed) < rule.test_size, f"by {key}, {drawn}"

    from sklearn.model_selection import train_test_split

    is_test = np.zeros(len(frame), dtype=bool)
    size = int(np.clip(np.ceil(rule.test_size * len(frame) - 1e-9), 2, len(frame) - 2))
    _, rows = train_test_split(np.arange(len(frame)), test_size=size, random_state=rule.seed, stratify=data.loans.event)
    is_test[rows] = True
    return is_test, f"stratified, {drawn}"


def _lots(keys: pd.Series, seed: int) -> Floats:
    """A number from 0 to 1 that depends on the key and the seed alone, so not on the other rows."""
    salt = pd.util.hash_array(np.array([seed + 1], dtype=np.uint64))
    return pd.util.hash_array(row_hashes(keys.to_frame()) ^ salt) / 2.0**64


def _folds(train: Loans, group: str | None, seed: int) -> list[Mask]:
    from sklearn.model_selection import GroupKFold, StratifiedKFold

    rows: Integers = np.arange(len(train))
    if group is None:
        splits = StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(rows, train.event)
    else:
        codes, groups = pd.factorize(train.frame[group])
        if len(groups) < FOLDS:
            raise DataError(f'The training rows have {len(groups)} values of "{group}"; {FOLDS} folds need more.')
        splits = GroupKFold(FOLDS, shuffle=True, random_state=seed).split(rows, groups=codes)
    rarer = min(np.count_nonzero(train.event), np.count_nonzero(~train.event))
    count = 1 if len(train) >= _ONE_FOLD_ROWS and rarer >= _ONE_FOLD_EVENTS else FOLDS
    return [np.isin(rows, next(splits)[1]) for _ in range(count)]
