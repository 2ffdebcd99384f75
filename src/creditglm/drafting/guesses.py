"""What a table suggests for a study: the part of each column, the formulas' terms and some rules."""

import math
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, are_whole
from creditglm.data.borrowers import borrower_columns
from creditglm.data.identifiers import identifies_rows, keys_of
from creditglm.data.labels import to_factor
from creditglm.data.naming import mentions, sounding_later, sounds_protected
from creditglm.data.tables.table import row_hashes
from creditglm.data.target import of_default
from creditglm.drafting import evidence
from creditglm.drafting.codes import special_codes
from creditglm.drafting.endings import day_of_the_loan
from creditglm.drafting.evidence import MOST_CODES, MOST_LEVELS
from creditglm.drafting.outcomes import DraftedOutcomes
from creditglm.errors import DataError
from creditglm.features.ranges import is_clear_of_zero
from creditglm.metrics import overlap
from creditglm.metrics.leaks import sign_of_a_leak
from creditglm.sampling import sampled_by_key

_CODE = r"code|cd|type|category|class|status|purpose|region|branch|zip|postcode|state|segment|product|occupation"
_QUANTITY = r"num|number|no|count|cnt|n|years?|\d*months?|\d*mths|age|amount|rate|length|inq\w*|enquir\w*|dependents"
_OVERLAPPING = 0.7  # from here on, each of two columns explains half of the other


class Guesses:
    """The part that each column seems to play, judged on the rows that have an outcome."""

    def __init__(self, outcomes: DraftedOutcomes) -> None:
        self.outcomes, self.target = outcomes, outcomes.target
        self._table = table = outcomes.table
        self.rows = len(table)
        self.encoding_is_assumed = bool(table.origin.in_an_assumed_encoding)
        self._frame = table.frame[outcomes.has_outcome].drop(columns=outcomes.own_columns)
        self._happened = happened = outcomes.event
        self._rarer: int = int(min(happened.sum(), (~happened).sum()))

        self._bad = of_default(happened, self.target.event_is)
        self._ids = keys_of(self._frame)
        self._dates = [name for name in self._frame if table.types[name].kind == "date"]
        self.prohibited = self._protected_columns()
        self.weights = next(
            (name for name in self._frame if evidence.is_a_sampling_weight(self._frame[name], happened)), None
        )
        described = [name for name in self._frame if name not in (*self._ids, *self._dates, self.weights)]
        self.group = () if self.target.is_behavioural else borrower_columns(self._frame, happened, described)
        rest = [name for name in described if name not in self.prohibited]
        self._codes = {name: special_codes(self._frame[name]) for name in rest if table.types[name].kind == "number"}
        self._named_later = sounding_later(rest)
        self.left_out = {name: why for name in rest if (why := self._why_unusable(name))}
        self.predictors = [name for name in rest if name not in self.left_out]
        if not self.predictors:
            raise DataError(f"{table.origin.name} has no column that could be a predictor. Check the extract.")
        self.coded = list(filter(self._is_coded, self.predictors))

    def reason_groups(self) -> list[list[str]]:
        """Return the sets of predictors that overlap. They offset each other, so only their sum is a fair reason."""
        from scipy.sparse.csgraph import connected_components

        rows = sampled_by_key(row_hashes(self._frame), overlap.MOST_ROWS)
        columns = [self._in_order_of_risk(name)[rows] for name in self.predictors]
        _, groups = connected_components(overlap.overlap_table(columns, also_beside_the_others=True) > _OVERLAPPING)
        members = (list(compress(self.predictors, groups == group)) for group in np.unique(groups))
        return [names for names in members if len(names) > 1]

    @property
    def weights_are(self) -> str | None:
        """What the weights mean, if there are any."""
        if self.weights is None:
            return None
        are_counts = evidence.is_named_like_counts(self.weights) and are_whole(
            self._frame[self.weights].to_numpy(float)
        )
        return "counts" if are_counts else "sampling"

    @property
    def id(self) -> str | None:
        return self.outcomes.loan if self.target.history else next(iter(self._ids), None)

    @property
    def date(self) -> str | None:
        if self.target.is_worked_out:
            return self.outcomes.date
        return day_of_the_loan(self._frame[[name for name in self._dates if name not in self._table.ambiguities]])

    @property
    def needs_a_penalty(self) -> bool:
        return self._rarer < 2 * self._coefficients

    def is_quantity(self, name: str) -> bool:
        return self._table.types[name].kind == "number" and name not in self.coded

    def pool_below(self) -> int:
        """The rows in which three of the rarer outcome are expected, if some level has fewer."""
        rows = 10 * math.ceil(min(3 * len(self._frame) / max(self._rarer, 1), len(self._frame) / 100) / 10)
        categories = (self._frame[name] for name in self.predictors if not self.is_quantity(name))
        return rows if any(column.value_counts().between(1, rows - 1).sum() > 1 for column in categories) else 0

    def rule(self, name: str) -> dict[str, object]:
        if not self.is_quantity(name):
            return {}
        special, values = self._codes[name], self._ordinary(name)
        rule: dict[str, object] = {"special": special} if special else {}
        # Ages and employment are in years if most of them could be.
        if mentions(name, "age") and not mentions(name, "account|loan|credit|file|months?"):
            return rule | ({"min": 18, "max": 100, "on_fail": "drop"} if 18 <= values.median() <= 70 else {})
        if mentions(name, r"(emp|employ\w*)\b.*\b(length|years?)|years? employed") and values.quantile(0.99) <= 60:
            return rule | {"min": 0, "max": 70, "on_fail": "blank"}
        # A limit prevails over the training range, and this one would let an amount in thousands be scored.
        reaches_zero = values.min() >= 0 and not is_clear_of_zero(values.min(), values.median())
        return rule | ({"min": 0} if mentions(name, "income|inc|amount|amnt|salary") and reaches_zero else {})

    @cached_property
    def _coefficients(self) -> int:
        return sum(1 if self.is_quantity(name) else self._frame[name].nunique() - 1 for name in self.predictors)

    def _protected_columns(self) -> list[str]:
        found = {
            name
            for name, column in self._frame.items()
            if sounds_protected(name) or evidence.has_protected_labels(column)
        }
        found.update(*(family for family in evidence.one_hot_families(self._frame) if found.intersection(family)))
        return [name for name in self._frame if name in found]

    def _ordinary(self, name: str) -> pd.Series:
        column = self._frame[name]
        return column[np.isfinite(column) & ~column.isin(self._codes[name])]

    def _in_order_of_risk(self, name: str) -> Floats:
        """Return a number as it is, or the default rate of each row's level."""
        if self.is_quantity(name):
            return self._frame[name].to_numpy(float, na_value=np.nan)
        codes = to_factor(self._frame[name]).codes
        return (np.bincount(codes, self._bad) / np.maximum(np.bincount(codes), 1)).take(codes)

    def _why_unusable(self, name: str) -> str | None:
        column = self._frame[name]
        distinct = column.nunique()
        if distinct + column.isna().any() < 2:
            return "the same in every row" + (" that has an outcome" if self.target.is_worked_out else "")
        if name in self._codes and evidence.is_a_date_as_a_number(column.mask(column.isin([99999999, 999999]))):
            return "a calendar date, which no later applicant will share; use an age made from it"
        if self.group == (name,) or identifies_rows(self._table.frame[name]) or evidence.is_a_serial_number(column):
            return "an id or a row number"
        if self._table.types[name].kind == "text" and evidence.is_free_text(column):
            return f"{distinct:,} different values, as in free text"
        if mentions(name, r"zip\w*|post ?code|postal|plz") and distinct > min(MOST_LEVELS, len(column) / 10):
            return f"a postcode is no quantity, and its {distinct:,} values are too many for categories"
        if name == self.target.column and self.target.is_behavioural:  # its present value is known, and predicts well
            return None
        if sign := sign_of_a_leak(column, self._bad, name in self._named_later) or self.outcomes.hindsight(column):
            return f"a likely leak: it {sign}"
        if evidence.repays_another_column(name, self._frame, self._happened):
            return "a likely leak: beside another amount, it almost reproduces the target"
        return None

    def _is_coded(self, name: str) -> bool:
        column = self._frame[name].dropna()
        if self._table.types[name].kind != "number" or not (np.isfinite(column) & (column == column.round())).all():
            return False
        counts = column.value_counts().sort_index()
        if mentions(name, _CODE):
            return 2 < len(counts) <= min(MOST_LEVELS, len(column) / 10)
        is_small = 2 < len(counts) <= MOST_CODES and column.between(0, MOST_CODES).all()
        return bool(is_small and not _tails_off(counts) and not mentions(name, _QUANTITY))


def _tails_off(counts: pd.Series) -> bool:
    """As counts of things do: from a pile at zero, or steadily from their peak to a few rows."""
    from_the_peak = counts.loc[counts.idxmax() :]
    thins_out = from_the_peak.clip(lower=5).is_monotonic_decreasing and len(from_the_peak) > 3
    has_a_pile_at_zero = counts.iloc[0] >= 1.5 * counts.iloc[1:].max()
    return counts.index[0] == 0 and (has_a_pile_at_zero or (thins_out and counts.iloc[-1] < counts.sum() / 50))
