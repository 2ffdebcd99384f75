"""Read a column as labels or as numbers, with the same result whatever its dtype."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from creditglm.arrays import Floats, Integers, Mask

BLANK = "(blank)"
OTHER = "(other)"
_FIRST_ROWS = 20_000  # these mostly show every level, which saves a look at the rest
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
TRUTHS = dict.fromkeys(["yes", "y", "true", "t", "1"], "yes") | dict.fromkeys(["no", "n", "false", "f", "0"], "no")
# Codes of many kinds use these letters and digits, so they mean yes and no only where just one pair is in use.
_SHORT_TRUTHS = ({"y", "n"}, {"t", "f"}, {"1", "0"})
_NUMERIC_KINDS = frozenset({"integer", "floating", "mixed-integer-float", "decimal", "empty"})


@dataclass(frozen=True)
class Factor:
    codes: Integers
    levels: tuple[str, ...]

    def counts(self) -> Integers:
        return np.bincount(self.codes, minlength=len(self.levels))

    def rows_by_level(self) -> dict[str, int]:
        return dict(zip(self.levels, self.counts().tolist(), strict=True))

    def is_level(self, level: str) -> Mask:
        return self.codes == (self.levels.index(level) if level in self.levels else -1)

    def occurring_levels(self) -> list[str]:
        return [self.levels[code] for code in np.unique(self.codes) if code >= 0]

    def with_levels(self, levels: Sequence[str], renamed: Mapping[str, str] | None = None) -> Factor:
        """A row whose label, once renamed, is not among them gets the code -1."""
        places, renamed = {level: place for place, level in enumerate(levels)}, renamed or {}
        return self.recoded([places.get(renamed.get(label, label), -1) for label in self.levels], levels)

    def recoded(self, new_codes: Sequence[int], levels: Iterable[str]) -> Factor:
        """Give each old level the new code at its place in `new_codes`."""
        levels = tuple(levels)
        if list(new_codes) == list(range(len(new_codes))):
            return Factor(self.codes, levels)
        table = np.array(new_codes, dtype=np.min_scalar_type(-len(levels) - 1))
        return Factor(table.take(self.codes), levels)


def label_of(value: object) -> str:
    """One spelling for 1, 1.0 and "1.0", and for True and "true"; "01" keeps its text."""
    if isinstance(value, float | np.floating | Decimal):
        plain = value.normalize() if isinstance(value, Decimal) else value  # a database pads 1.5 to 1.50
        text = str(int(value)) if float(value).is_integer() else str(plain)
    else:
        text = str(value).strip()
    if text.upper() in ("TRUE", "FALSE"):
        return text.upper()
    return (text.partition(".")[0] if re.fullmatch(r"-?\d+\.0+", text) else text) or BLANK


def in_level_order(labels: Iterable[str]) -> list[str]:
    """Numeric order if all are numbers and code-point order if not, with our own levels last."""
    labels = set(labels)
    ordered = sorted(labels - {OTHER, BLANK})
    if all(_NUMBER.fullmatch(label) for label in ordered):
        ordered.sort(key=float)
    return ordered + [label for label in (OTHER, BLANK) if label in labels]


def is_ordered(column: pd.Series | np.ndarray) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def to_factor(column: pd.Series | np.ndarray) -> Factor:
    """The labels that occur, in level order unless they have one of their own; a blank is the level BLANK."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, column.array.categories  # type: ignore[union-attr]
    else:
        codes, values = pd.factorize(column)
    if _is_single_precision(values.dtype):
        values = _as_written(np.asarray(values, dtype=np.float32))
    occurs = np.zeros(len(values) + 1, dtype=bool)
    occurs[codes[:_FIRST_ROWS]] = True  # pandas codes a blank as -1, which is the last place
    if not occurs[:-1].all():
        occurs[codes[_FIRST_ROWS:]] = True
    elif len(codes):
        occurs[-1] = codes.min() < 0
    written = zip([*values.tolist(), ""], occurs.tolist(), strict=True)
    labels = [label_of(value) if found else None for value, found in written]
    levels = list(dict.fromkeys(filter(None, labels))) if is_ordered(column) else in_level_order(filter(None, labels))
    places = {level: place for place, level in enumerate(levels)}
    new_codes = [places[label] if label else 0 for label in labels]
    if occurs[-1]:
        codes = np.where(codes < 0, np.int32(len(values)), codes)
    return Factor(codes, ()).recoded(new_codes[: len(values) + occurs[-1]], levels)


def folded(label: str) -> str:
    """A label without the differences that typing brings: case, spacing, Unicode form and a final point."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def sameness(labels: Iterable[str], merges_all_truths: bool = False) -> Callable[[str], str]:
    """What makes two labels of this column the same; in a column of yes and no, so does their meaning."""
    spellings = {folded(label) for label in labels if label != BLANK}
    pairs_in_use = sum(bool(spellings & pair) for pair in _SHORT_TRUTHS)
    if spellings <= TRUTHS.keys() and (pairs_in_use <= 1 or merges_all_truths):
        return lambda label: TRUTHS.get(folded(label), folded(label))
    return folded


def unpadded(label: str) -> str:
    """A decimal number without the zeros at its end, so that 1.50 is 1.5. Any other label stays as it is."""
    return label.rstrip("0").removesuffix(".") if re.fullmatch(r"-?\d+\.\d+", label) else label


def match_levels(labels: Iterable[str], known: Iterable[str], merges_all_truths: bool = False) -> list[str | None]:
    """Each label's known level: the same text, or else the only one that is just typed differently."""
    labels, exact = list(labels), set(known)
    if exact.issuperset(labels):
        return [*labels]
    same = sameness(exact, merges_all_truths)

    def key(label: str) -> str:
        return same(unpadded(folded(label)))

    by_key: dict[str, str | None] = {}
    for level in exact:
        by_key[key(level)] = None if key(level) in by_key else level
    return [label if label in exact else by_key.get(key(label)) for label in labels]


def as_in_table(labels: tuple[str, ...], levels: tuple[str, ...]) -> tuple[str, ...]:
    typed = [label_of(label) for label in labels]
    return tuple(level or label for label, level in zip(typed, match_levels(typed, levels), strict=True))


def rows_labelled(column: pd.Series, labels: tuple[str, ...]) -> Mask:
    found = to_factor(column)
    return np.isin(found.levels, as_in_table(labels, found.levels)).take(found.codes)


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column.dropna()) in _NUMERIC_KINDS
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def holds_dates(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in ("date", "datetime")
    return column.dtype.kind in "Mm"


def read_numbers(column: pd.Series, truths: bool = False) -> tuple[Floats, Mask | None]:
    """As `to_numbers`, with the rows that hold a word. With `truths`, yes and no are 1 and 0."""
    if _is_single_precision(column.dtype):
        return _as_written(column.to_numpy(dtype=np.float32, na_value=np.nan)), None
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return column.to_numpy(dtype=np.float64), None
    if holds_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan), None
    factor = to_factor(column)
    numbers, is_word = numbers_of(factor.levels), np.zeros(len(factor.levels), dtype=bool)
    for place in np.flatnonzero(np.isinf(numbers)):
        label = factor.levels[place]
        if truths and label.lower() in TRUTHS:
            numbers[place] = TRUTHS[label.lower()] == "yes"
        elif _INFINITY.fullmatch(label):
            numbers[place] = float(label)
        else:
            is_word[place] = True
    return numbers.take(factor.codes), is_word.take(factor.codes) if is_word.any() else None


def to_numbers(column: pd.Series) -> Floats:
    """NaN where blank, and infinite where the value is no number, so that it cannot pass for a blank."""
    return read_numbers(column)[0]


def numbers_of(labels: Iterable[str]) -> Floats:
    return np.array([np.nan if x == BLANK else float(x) if _NUMBER.fullmatch(x) else np.inf for x in labels])


def _is_single_precision(dtype: Any) -> bool:
    return dtype.kind == "f" and dtype.itemsize == 4


def _as_written(numbers: np.ndarray) -> Floats:
    """Widened directly, 0.3 would become 0.30000001 and fall on the other side of an edge or a limit."""
    if (numbers == numbers.round()).all() and np.abs(numbers).max(initial=0) <= 2**24:
        return numbers.astype(np.float64)
    return pa.array(numbers).cast(pa.string()).cast(pa.float64()).to_numpy()
