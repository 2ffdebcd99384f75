"""Training and test rows, and folds within the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from creditglm.arrays import Integers, Mask
from creditglm.data.loans import LoanPart, Loans
from creditglm.data.sides import Side, count_rows, sampled, share_to_sample
from creditglm.data.validated import ValidatedData
from creditglm.errors import DataError, counted, listing
from creditglm.parts import Parts
from creditglm.sampling import random_fractions
from creditglm.study.data import SplitRule

FOLDS = 5
LEAST_OF_EACH_CLASS = {"training": FOLDS, "test": 2}
_ONE_FOLD_ROWS, _ONE_FOLD_EVENTS = 100_000, 5_000  # from here on, a fifth of the rows judges well enough


@dataclass(frozen=True)
class Split:
    """`train` and `test` are the sides' samples, which for a small table are all their rows."""

    data: ValidatedData
    training: Side
    testing: Side
    description: str
    folds: list[Mask]  # for each fold, the rows of `train` that it holds out
    is_test: Parts[Mask] | None  # for the rows of `data.parts`, unless there is a test file

    @property
    def train(self) -> Loans:
        return self.training.sample

    @property
    def test(self) -> Loans:
        return self.testing.sample

    @property
    def held_out(self) -> Mask:
        return np.any(self.folds, axis=0)

    @property
    def sampling_note(self) -> str | None:
        if not (self.training.is_sampled or self.testing.is_sampled):
            return None
        return (
            "The table is large, so fills, knots, bins, smoothing, selection, the folds and the cutoff come from a "
            f"sample of {len(self.train):,} training rows. Figures by group, and comparisons with the champion or the "
            f"incumbent, come from {len(self.test):,} test rows. The final fits and the test metrics are on all rows."
        )

    def with_training_rows(self, positions: Integers) -> Split:
        """In the sample, and in no fold's held-out rows."""
        training = self.training.with_rows(positions)
        folds = [np.pad(fold, (0, len(training.sample) - len(fold))) for fold in self.folds]
        return replace(self, training=training, folds=folds)


def split_rows(data: ValidatedData, rule: SplitRule) -> Split:
    roles, is_test = data.roles, None
    if data.test_parts is not None:
        sides, description = [data.parts, data.test_parts], "given test data"
    else:
        choose, description = _way_to_choose_test_rows(data, rule)
        is_test = data.parts.viewed(choose).held("Splitting")
        sides = [data.parts.beside(is_test).viewed(partial(_on_one_side, wanted)) for wanted in (False, True)]
    counted_sides = list(map(count_rows, sides))
    for (side, least), (_, counts) in zip(LEAST_OF_EACH_CLASS.items(), counted_sides, strict=True):
        for of_event in (True, False):
            if (count := counts.rows[int(of_event)]) < least:
                raise DataError(
                    f"The split ({description}) leaves {counted(count, f'{side} row')} with the outcome "
                    f"{data.outcome.labels(of_event)}, and {least} are needed. Change the split, or add rows."
                )
    share = share_to_sample(data.rows_used, len(data.file_format.types))
    training, testing = (sampled(*side, share, roles, rule.seed) for side in counted_sides)
    return Split(data, training, testing, description, _folds(training.sample, roles.group, rule.seed), is_test)


def _way_to_choose_test_rows(data: ValidatedData, rule: SplitRule) -> tuple[Callable[[LoanPart], Mask], str]:
    roles, drawn = data.roles, f"{rule.test_size * 100:g}% for testing, seed {rule.seed}"
    if roles.split_date:
        start = pd.Timestamp(rule.test_from or _first_test_day(data, roles.split_date, rule.test_size))
        return partial(_made_from, roles.split_date, start), f"out of time, testing from {start:%Y-%m-%d}"
    if roles.group or roles.id:
        return partial(_by_key, rule), f"by {listing(roles.group) or roles.id}, {drawn}"
    if data.parts.is_whole:
        return partial(_stratified, rule), f"stratified, {drawn}"
    return partial(_by_position, rule), f"at random, {drawn}"


def _first_test_day(data: ValidatedData, column: str, test_size: float) -> np.datetime64:
    days, rows = zip(*sorted(data.parts.total(partial(_rows_by_day, column), "Counting days").items()), strict=True)
    return days[np.cumsum(rows).searchsorted(np.ceil((sum(rows) - 1) * (1 - test_size)), side="right")]


def _rows_by_day(column: str, part: LoanPart) -> dict[np.datetime64, int]:
    return part.loans.frame[column].value_counts().to_dict()


def _made_from(column: str, start: pd.Timestamp, part: LoanPart) -> Mask:
    return (part.loans.frame[column] >= start).to_numpy()


def _by_key(rule: SplitRule, part: LoanPart) -> Mask:
    keys = part.keys if part.loans.borrowers is None else part.loans.borrowers
    return random_fractions(keys, rule.seed) < rule.test_size


def _by_position(rule: SplitRule, part: LoanPart) -> Mask:
    return random_fractions(part.loans.frame.index.to_numpy(), rule.seed) < rule.test_size


def _stratified(rule: SplitRule, part: LoanPart) -> Mask:
    from sklearn.model_selection import train_test_split

    event = part.loans.event
    size = int(np.clip(np.ceil(rule.test_size * len(event) - 1e-9), 2, len(event) - 2))
    _, rows = train_test_split(np.arange(len(event)), test_size=size, random_state=rule.seed, stratify=event)
    is_test = np.zeros(len(event), dtype=bool)
    is_test[rows] = True
    return is_test


def _on_one_side(wanted: bool, both: tuple[LoanPart, Mask]) -> LoanPart:
    part, is_test = both
    return part.take(np.flatnonzero(is_test == wanted))


def _folds(train: Loans, group: tuple[str, ...], seed: int) -> list[Mask]:
    from sklearn.model_selection import GroupKFold, StratifiedKFold

    rows: Integers = np.arange(len(train))
    if train.borrowers is None:
        splits = StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(rows, train.event)
    else:
        codes, groups = pd.factorize(train.borrowers)
        if len(groups) < FOLDS:
            raise DataError(
                f'The training rows have {len(groups)} values of "{listing(group)}"; {FOLDS} folds need more.'
            )
        splits = GroupKFold(FOLDS, shuffle=True, random_state=seed).split(rows, groups=codes)
    rarer = min(np.count_nonzero(train.event), np.count_nonzero(~train.event))
    count = 1 if len(train) >= _ONE_FOLD_ROWS and rarer >= _ONE_FOLD_EVENTS else FOLDS
    return [np.isin(rows, next(splits)[1]) for _ in range(count)]
