"""Read a column as labels or as numbers, with the same result whatever its dtype."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers, Mask

BLANK = "(blank)"
OTHER = "(other)"
_FIRST_ROWS = 20_000  # these mostly show every level, which saves a look at the rest
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
TRUTHS = dict.fromkeys(["yes", "y", "true", "t", "1"], "yes") | dict.fromkeys(["no", "n", "false", "f", "0"], "no")
_NUMERIC_KINDS = frozenset({"integer", "floating", "mixed-integer-float", "decimal", "empty"})


@dataclass(frozen=True)
class Factor:
    codes: Integers
    levels: tuple[str, ...]

    def counts(self) -> Integers:
        return np.bincount(self.codes, minlength=len(self.levels))

    def is_level(self, level: str) -> Mask:
        return self.codes == (self.levels.index(level) if level in self.levels else -1)

    def recoded(self, new_codes: Sequence[int], levels: Iterable[str]) -> "Factor":
        """Give each old level the new code at its place in `new_codes`."""
        levels = tuple(levels)
        if list(new_codes) == list(range(len(new_codes))):
            return Factor(self.codes, levels)
        table = np.array(new_codes, dtype=np.min_scalar_type(-len(levels) - 1))
        return Factor(table.take(self.codes), levels)


def label_of(value: object) -> str:
    """One spelling for 1, 1.0 and "1.0", and for True and "true"; "01" keeps its text."""
    if isinstance(value, float | np.floating | Decimal):
        text = str(int(value)) if float(value).is_integer() else str(value)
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


def to_factor(column: pd.Series | np.ndarray) -> Factor:
    """The labels that occur, in level order; a blank is the level BLANK."""
    if isinstance(column, pd.Series) and len(column) == 1:  # an applicant is waiting
        value = column.array[0]
        return Factor(np.zeros(1, dtype=np.int8), (BLANK if pd.isna(value) else label_of(value),))
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, column.array.categories  # type: ignore[union-attr]
    else:
        codes, values = pd.factorize(column)
    occurs = np.zeros(len(values) + 1, dtype=bool)
    occurs[codes[:_FIRST_ROWS]] = True  # pandas codes a blank as -1, which is the last place
    if not occurs[:-1].all():
        occurs[codes[_FIRST_ROWS:]] = True
    elif len(codes):
        occurs[-1] = codes.min() < 0
    written = zip([*values.tolist(), ""], occurs.tolist(), strict=True)
    labels = [label_of(value) if found else None for value, found in written]
    levels = in_level_order(filter(None, labels))
    places = {level: place for place, level in enumerate(levels)}
    new_codes = [places[label] if label else 0 for label in labels]
    if occurs[-1]:
        codes = np.where(codes < 0, np.int32(len(values)), codes)
    return Factor(codes, ()).recoded(new_codes[: len(values) + occurs[-1]], levels)


def folded(label: str) -> str:
    """A label without the differences that typing brings: case, spacing, Unicode form and a final point."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def sameness(labels: Iterable[str]) -> Callable[[str], str]:
    """What makes two labels of this column the same; in a column of yes and no, so does their meaning."""
    if all(folded(label) in TRUTHS or label == BLANK for label in labels):
        return lambda label: TRUTHS.get(folded(label), folded(label))
    return folded


def match_levels(labels: Iterable[str], known: Iterable[str]) -> list[str | None]:
    """Each label's known level: the same text, or else the only one that is just typed differently."""
    labels, exact = list(labels), set(known)
    if exact.issuperset(labels):
        return [*labels]
    key = sameness(exact)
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


def to_numbers(column: pd.Series) -> Floats:
    """NaN where blank, and infinite where the value is no number, so that it cannot pass for a blank."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return column.to_numpy(dtype=np.float64)
    if holds_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    factor = to_factor(column)
    return numbers_of(factor.levels).take(factor.codes)


def numbers_of(labels: Iterable[str]) -> Floats:
    return np.array([np.nan if x == BLANK else float(x) if _NUMBER.fullmatch(x) else np.inf for x in labels])
