"""What a table suggests for a study: the part of each column, the formulas' terms and some rules."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from creditglm.data.codes import standing_apart
from creditglm.data.identifiers import identifies_rows, keys_of
from creditglm.data.labels import BLANK, label_of, match_levels, rows_labelled, to_factor
from creditglm.data.naming import mentions, sounding_later, sounds_protected
from creditglm.data.tables.table import Table
from creditglm.data.target import of_default
from creditglm.drafting import evidence
from creditglm.errors import DataError, listing
from creditglm.features.ranges import is_clear_of_zero
from creditglm.metrics.screening import LEAKING_AUC, strength_alone
from creditglm.models.near_repeats import near_repeats
from creditglm.names import Headers
from creditglm.sampling import sampled_rows
from creditglm.study.data import Target
from creditglm.study.validation import validated

_CODE = r"code|cd|type|category|class|status|purpose|region|branch|zip|postcode|state|segment|product|occupation"
_QUANTITY = r"num|number|no|count|cnt|n|years?|\d*months?|\d*mths|age|amount|rate|length|inq\w*|enquir\w*|dependents"
_GOOD_LABELS = frozenset({"good", "paid", "fully paid", "repaid", "non-default"})
_GOOD_TARGETS = r"creditability|good|repaid|creditworth\w*"
_NEGATIONS = r"not|non|no|never|un|bad"
_ROWS_FOR_RANKS = 5_000
_SPECIAL_CODES = (-999999, -99999, -9999, -999, -99, 99999999, 9999999, 999999)
_MOST_CODES, _MOST_LEVELS = 12, 200


class Guesses:
    def __init__(
        self, table: Table, target: str, event: Sequence[str], non_event: Sequence[str], exclude: Sequence[str]
    ) -> None:
        self._table, self.rows = table, len(table)
        self.encoding_is_assumed = bool(table.origin.in_an_assumed_encoding)
        outcomes = table.frame[Headers(table.frame.columns).require(target, table.origin.name)]
        self.target = _target(outcomes, event, non_event, exclude)
        listed = (*self.target.event, *self.target.non_event, *self.target.exclude)
        others = [label for label in to_factor(outcomes).levels if label not in listed]
        self.unsorted = others if len(others) > (not non_event) else []  # what they mean cannot be guessed
        self._frame = table.frame[~rows_labelled(outcomes, self.target.exclude)].drop(columns=self.target.column)
        self._happened = happened = rows_labelled(outcomes[self._frame.index], self.target.event)
        self._rarer: int = int(min(happened.sum(), (~happened).sum()))

        self._ids = keys_of(self._frame)
        self._dates = [name for name in self._frame if table.types[name].kind == "date"]
        self.prohibited = self._protected_columns()
        self.weights = next(
            (name for name in self._frame if evidence.is_a_sampling_weight(self._frame[name], happened)), None
        )
        rest = [name for name in self._frame if name not in (*self._ids, *self._dates, *self.prohibited, self.weights)]
        self._strengths = {name: strength_alone(self._frame[name], happened) for name in rest}
        self.left_out = {name: why for name in rest if (why := self._why_unusable(name))}
        self.left_out |= dict.fromkeys(sounding_later(rest), "by its name, it is known only once the loan has run")
        self.predictors = [name for name in rest if name not in self.left_out]
        if not self.predictors:
            raise DataError(f"{table.origin.name} has no column that could be a predictor. Check the extract.")
        self.coded = list(filter(self._is_coded, self.predictors))

    def repeats(self) -> dict[str, str]:
        """Each number that nearly repeats a stronger one. Fitted together, the two would trade opposite effects."""
        numbers = sorted(filter(self.is_quantity, self.predictors), key=lambda name: -self._strengths[name])
        some = self._frame.iloc[sampled_rows(len(self._frame), _ROWS_FOR_RANKS)]
        return near_repeats({name: some[name].to_numpy(float, na_value=np.nan) for name in numbers})

    @property
    def id(self) -> str | None:
        return next(iter(self._ids), None)

    @property
    def date(self) -> str | None:
        usable = (
            name for name in self._dates if name not in self._table.ambiguities and self._frame[name].notna().all()
        )
        return next((name for name in usable if not mentions(name, "birth|dob|last|next|closed?")), None)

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
        special, values = _special_codes(self._frame[name]), self._ordinary(name)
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
        return column[np.isfinite(column) & ~column.isin(_special_codes(column))]

    def _why_unusable(self, name: str) -> str | None:
        column = self._frame[name]
        distinct = column.nunique()
        if distinct + column.isna().any() < 2:
            return "the same in every row"
        if identifies_rows(self._table.frame[name]) or evidence.is_a_serial_number(column):
            return "an id or a row number"
        if self._table.types[name].kind == "text" and distinct > min(_MOST_LEVELS, max(len(column) / 10, _MOST_CODES)):
            return f"{distinct:,} different values, as in free text"
        if mentions(name, r"zip\w*|post ?code|postal|plz") and distinct > min(_MOST_LEVELS, len(column) / 10):
            return f"a postcode is no quantity, and its {distinct:,} values are too many for categories"
        if self._strengths[name] > LEAKING_AUC:
            return "it almost reproduces the target, so it may be known only afterwards"
        if evidence.arises_only_from_default(column, of_default(self._happened, self.target.event_is)):
            return "only bad loans have it, so it may be known only afterwards"
        if evidence.repays_another_column(name, self._frame, self._happened):
            return "beside another amount it almost reproduces the target, so it may be known only afterwards"
        return None

    def _is_coded(self, name: str) -> bool:
        column = self._frame[name].dropna()
        if self._table.types[name].kind != "number" or not (np.isfinite(column) & (column == column.round())).all():
            return False
        counts = column.value_counts().sort_index()
        if mentions(name, _CODE):
            return 2 < len(counts) <= min(_MOST_LEVELS, len(column) / 10)
        is_small = 2 < len(counts) <= _MOST_CODES and column.between(0, _MOST_CODES).all()
        return bool(is_small and not _tails_off(counts) and not mentions(name, _QUANTITY))


def _tails_off(counts: pd.Series) -> bool:
    """As counts of things do: from a pile at zero, or steadily from their peak to a few rows."""
    from_the_peak = counts.loc[counts.idxmax() :]
    thins_out = from_the_peak.clip(lower=5).is_monotonic_decreasing and len(from_the_peak) > 3
    has_a_pile_at_zero = counts.iloc[0] >= 1.5 * counts.iloc[1:].max()
    return counts.index[0] == 0 and (has_a_pile_at_zero or (thins_out and counts.iloc[-1] < counts.sum() / 50))


def _target(outcomes: pd.Series, event: Sequence[str], non_event: Sequence[str], exclude: Sequence[str]) -> Target:
    levels, name, keys = to_factor(outcomes).levels, str(outcomes.name), {}
    for key, typed in {"event": event, "non_event": non_event, "exclude": exclude}.items():
        keys[key] = match_levels(map(label_of, typed), levels)
        if None in keys[key]:
            values, option = listing((f'"{label}"' for label in levels), 12), key.replace("_", "-")
            raise DataError(
                f'"{name}" is never "{typed[keys[key].index(None)]}". Give each --{option} one of {values}.'
            )
    if BLANK in levels and all(BLANK not in labels for labels in keys.values()):
        keys["exclude"].append(BLANK)
    first = str(keys["event"][0])
    is_good = first.lower() in _GOOD_LABELS or (
        first == "1" and mentions(name, _GOOD_TARGETS) and not mentions(name, _NEGATIONS)
    )
    return validated(Target, {"column": name, "event_is": "good" if is_good else "bad", **keys})


def _special_codes(column: pd.Series) -> list[int]:
    """A lowest or highest value that is a well-known code; or that stands far off, and is like 666 or 1000000."""
    counts, found = column[np.isfinite(column)].value_counts().sort_index(), []
    for end, neighbour in ((0, 1), (-1, -2)) if len(counts) > 2 else ():
        value, repeats = counts.index[end], counts.iloc[end] > 1
        stands_off = abs(value) > 5 * max(abs(counts.index[neighbour]), abs(counts.index[-1 - end]))
        is_like_a_code = re.fullmatch(r"(\d)\1{2,}|10{6,}" if repeats else r"(\d)\1{2,}", str(int(abs(value))))
        if (value in _SPECIAL_CODES and repeats) or (stands_off and is_like_a_code and value == int(value)):
            found.append(int(value))
    return sorted({*found, *map(int, standing_apart(column.to_numpy()))})
