"""Draft a study from a table."""

import json
import re
from collections.abc import Iterator

import numpy as np

from creditglm.encoding.identifiers import is_headed_like_an_id, numbers_the_rows
from creditglm.errors import DataError, listing
from creditglm.formula.tree import backticked
from creditglm.labels import BLANK, label_of, match_levels, to_factor
from creditglm.names import Headers, r_name
from creditglm.study.data import Source
from creditglm.study.options import EventIs
from creditglm.tables.table import Table
from creditglm.training.suspicions import LEAKING_AUC, strength_alone

_PROHIBITED = (
    r"\b(sex|gender|marital|married|race|ethnic\w*|religio\w*|nationality|citizen\w*|foreign|disab\w*|pregnan\w*)\b"
)
_CODE = r"\b(code|cd|type|category|class|status|purpose|region|branch|zip|postcode|state|segment|product|occupation)\b"
_QUANTITY = r"\b(num|number|no|count|cnt|n|years?|months?|age|amount|rate|length|inquir\w*|enquir\w*)\b"
_GOOD_LABELS = frozenset({"good", "paid", "fully paid", "repaid", "non-default"})
_GOOD_TARGETS = r"\b(creditability|good|repaid|creditworth\w*)\b"
_SPECIAL_CODES = (-999999, -99999, -9999, -999, -99, 99999999, 9999999, 999999)
_MOST_CODES, _MOST_LEVELS, _STRONGEST = 12, 200, 5


def draft_study(table: Table, source: Source, name: str, target: str, event: str) -> str:
    """The text of a study file, with comments on each guess."""
    return "\n".join(_Draft(table, target, event).lines(source, name)) + "\n"


def _words(header: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)).lower()


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", str(value)) and str(value).lower() not in ("true", "false", "null")
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def _in_formula(header: str) -> str:
    return header if r_name(header) == header else backticked(header)


class _Draft:
    def __init__(self, table: Table, target: str, event: str) -> None:
        self._table, self._frame = table, table.frame
        self._target = Headers(table.frame.columns).require(target, table.origin.name)
        self._outcomes = to_factor(table.frame[self._target])
        [level] = match_levels([label_of(event)], self._outcomes.levels)
        if level is None:
            values = listing(f'"{label}"' for label in self._outcomes.levels)
            raise DataError(f'"{self._target}" is never "{event}". Set --event to one of {values}.')
        self._event = level

        others = [name for name in self._frame if name != self._target]
        self._ids = [name for name in others if self._is_an_id(name)]
        self._dates = [name for name in others if table.types[name].kind == "date"]
        self._prohibited = [name for name in others if re.search(_PROHIBITED, _words(name))]
        rest = [name for name in others if name not in (*self._ids, *self._dates, *self._prohibited)]
        happened = self._outcomes.is_level(level)
        self._strengths = {name: strength_alone(self._frame[name], happened) for name in rest}
        self._left_out = {name: why for name in rest if (why := self._why_unusable(name))}
        self._predictors = [name for name in rest if name not in self._left_out]
        if not self._predictors:
            raise DataError(f"{table.origin.name} has no column that could be a predictor. Check the extract.")
        self._coded = [name for name in self._predictors if self._is_coded(name)]

    def lines(self, source: Source, name: str) -> Iterator[str]:
        kinds = {
            kind: [c for c in self._predictors if self._table.types[c].kind == kind and c not in self._coded]
            for kind in ("number", "text")
        }
        yield f"# Drafted from {len(self._frame):,} rows. It runs as it is, but read each guess."
        yield f"#   numbers: {listing(kinds['number'], 12) or 'none'}"
        yield f"#   categories: {listing(kinds['text'] + self._coded, 12) or 'none'}"
        yield f"name: {_yaml(name)}"
        sheet = f"{{path: {_yaml(source.path)}, sheet: {_yaml(source.sheet)}}}"
        yield f"data: {sheet if source.sheet else _yaml(source.path)}"
        yield from self._target_lines()
        yield from self._role_lines()
        yield from self._formula_lines()
        yield from self._rule_lines()

    def _is_an_id(self, name: str) -> bool:
        column = self._frame[name]
        if self._table.types[name].kind == "text":
            return bool(
                column.is_unique and column.notna().all() and not column.iloc[:50].astype("str").str.contains(" ").any()
            )
        return numbers_the_rows(column) and is_headed_like_an_id(name)

    def _why_unusable(self, name: str) -> str | None:
        column = self._frame[name]
        distinct = column.nunique()
        if distinct + column.isna().any() < 2:
            return "the same in every row"
        if numbers_the_rows(column) or (is_headed_like_an_id(name) and distinct > len(column) / 10):
            return "an id or a row number"
        if self._table.types[name].kind == "text" and distinct > min(_MOST_LEVELS, max(len(column) / 10, _MOST_CODES)):
            return f"{distinct:,} different values, as in free text"
        if self._strengths[name] > LEAKING_AUC:
            return "it almost reproduces the target, so it may be known only afterwards"
        return None

    def _is_coded(self, name: str) -> bool:
        column = self._frame[name].dropna()
        if self._table.types[name].kind != "number" or not (np.isfinite(column) & (column == column.round())).all():
            return False
        distinct, words = column.nunique(), _words(name)
        if re.search(_CODE, words):
            return 2 < distinct <= min(_MOST_LEVELS, len(column) / 10)
        return 2 < distinct <= _MOST_CODES and column.between(0, _MOST_CODES).all() and not re.search(_QUANTITY, words)

    def _target_lines(self) -> Iterator[str]:
        is_good = self._event.lower() in _GOOD_LABELS or (
            self._event == "1" and re.search(_GOOD_TARGETS, _words(self._target))
        )
        event_is: EventIs = "good" if is_good else "bad"
        yield "target:"
        yield f"  column: {_yaml(self._target)}"
        yield f"  event: {_yaml(self._event)}"
        yield f"  event_is: {event_is}  # bad if the event is a default, good if it is repayment"
        others = [label for label in self._outcomes.levels if label not in (self._event, BLANK)]
        if len(others) > 1:  # what they mean cannot be guessed, so validation will ask
            yield f"  # Sort these into event, non_event and exclude: {listing(map(_yaml, others), 12)}"
        if BLANK in self._outcomes.levels:
            yield f"  exclude: {_yaml([BLANK])}  # rows with no outcome yet"

    def _role_lines(self) -> Iterator[str]:
        if self._ids:
            yield f"id: {_yaml(min(self._ids, key=lambda name: not is_headed_like_an_id(name)))}"
        usable = [name for name in self._dates if name not in self._table.doubts and self._frame[name].notna().all()]
        usable = [name for name in usable if not re.search(r"\b(birth|dob|last|next|closed?)\b", _words(name))]
        if usable:
            yield f"date: {_yaml(usable[0])}  # to test on the latest loans, add split: {{date: {_yaml(usable[0])}}}"
        if self._coded:
            yield f"categorical: {_yaml(self._coded)}  # numbers that look like codes"
        if self._prohibited:
            yield f"prohibited: {_yaml(self._prohibited)}  # by their names; check your own law, also on age"

    def _formula_lines(self) -> Iterator[str]:
        def formula(name: str, terms: list[str]) -> str:
            text = f"{_in_formula(self._target)} ~ {' + '.join(terms)}"
            needs_quotes = not re.fullmatch(r"[\w .,~+()]+", text)
            return f"  {name}: {_yaml(text) if needs_quotes else text}"

        yield "formulas:"
        yield from (f"  # Left out: {name} ({why})" for name, why in self._left_out.items())
        if len(self._predictors) > _STRONGEST + 1:
            strongest = sorted(self._predictors, key=self._strengths.__getitem__, reverse=True)[:_STRONGEST]
            yield formula("small", list(map(_in_formula, strongest)))
        plain = list(map(_in_formula, self._predictors))
        yield formula("full", plain)
        if (shaped := list(map(self._shaped, self._predictors))) != plain:
            yield formula("shaped", shaped)

    def _shaped(self, name: str) -> str:
        """A logarithm for a skewed amount, and a spline for other numbers that have the rows for one."""
        term, column = _in_formula(name), self._frame[name]
        if self._table.types[name].kind != "number" or name in self._coded:
            return term
        column = column[np.isfinite(column) & ~column.isin(_SPECIAL_CODES)]
        if column.nunique() <= _MOST_CODES:
            return term
        if column.min() >= 0 and column.skew() > 1.5 and column.median() >= 100:
            return f"log1p({term})"
        return (
            f"ns({term}, 2)"
            if len(column) >= 2_000 and column.min() < column.quantile(0.4) and column.quantile(0.6) < column.max()
            else term
        )

    def _rule_lines(self) -> Iterator[str]:
        rules = {name: rule for name in self._predictors if (rule := self._rule(name))}
        if rules:
            yield "expect:  # on_fail is fail (the default), warn, drop or blank"
            yield from (f"  {_yaml(name)}: {{{', '.join(rule)}}}" for name, rule in rules.items())

    def _rule(self, name: str) -> list[str]:
        column, words = self._frame[name], _words(name)
        if self._table.types[name].kind != "number" or name in self._coded:
            return []
        special = [
            code for code in _SPECIAL_CODES if code in (column.min(), column.max()) and (column == code).sum() > 1
        ]
        values, rule = column[~column.isin(special)], [f"special: {special}"] if special else []
        # Ages and employment are in years if most of them could be.
        if (
            re.search(r"\bage\b", words)
            and not re.search(r"\b(account|loan|credit|file|months?)\b", words)
            and 18 <= values.median() <= 70
        ):
            return [*rule, "min: 18", "max: 100", "on_fail: drop"]
        if (
            re.search(r"\b(emp|employ\w*)\b.*\b(length|years?)\b|\byears? employed\b", words)
            and values.quantile(0.99) <= 60
        ):
            return [*rule, "min: 0", "max: 70", "on_fail: blank"]
        if re.search(r"\b(income|inc|amount|amnt|salary)\b", words) and values.min() >= 0:
            return [*rule, "min: 0"]
        return rule
