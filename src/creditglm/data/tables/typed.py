"""A column once it has been read, with what could not be and what is in doubt."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from creditglm.arrays import Floats, Integers
from creditglm.sampling import sampled_rows
from creditglm.study.options import ColumnType


@dataclass(frozen=True)
class Ambiguity:
    """Rows that could be read in more than one way. It matters only if the column is used."""

    rows: Integers
    cause: str  # follows "5 rows"
    cure: str
    is_about_scale: bool = False  # then a user may say that the file is meant as it is


@dataclass(frozen=True)
class TypedColumn:
    type: ColumnType
    values: np.ndarray | pd.api.extensions.ExtensionArray
    strays: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))  # unreadable text, by row
    ambiguity: Ambiguity | None = None
    written: pd.Categorical | None = None  # dates as their file spells them


def number_column(numbers: Floats, written_as: ColumnType, known: ColumnType | None) -> TypedColumn:
    """It is in doubt if its unit is not that of training."""
    sizes = np.abs(numbers[sampled_rows(len(numbers), 1000)])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    column = TypedColumn(
        written_as.model_copy(update={"below_one": bool(np.median(sizes) < 1) if len(sizes) else None}), numbers
    )
    return replace(column, ambiguity=_unit_ambiguity(column, known, "training")) if known else column


def shown_as_percentages(column: TypedColumn, known: ColumnType | None) -> TypedColumn:
    """A workbook's cell that shows 48.5% holds 0.485."""
    if not (known and known.below_one is False and column.type.below_one):
        return column
    cause = "show a percentage but hold a fraction, as 48.5% holds 0.485, and training had no fractions"
    cure = "Multiply them by 100, and format them as plain numbers."
    return replace(
        column, ambiguity=Ambiguity(np.flatnonzero(np.isfinite(column.values)), cause, cure, is_about_scale=True)
    )


def agreed_type(types: list[ColumnType]) -> ColumnType:
    """That of the first with any values, with only as much of its notation as all agree on."""
    agreed = {}
    for key in ("decimal", "day_first", "delimiter"):
        shown = {getattr(one, key) for one in types} - {None}
        agreed[key] = shown.pop() if len(shown) == 1 else None
    if len({one.delimiter for one in types}) > 1:
        agreed = dict.fromkeys(agreed)
    return next((one for one in types if one.below_one is not None), types[0]).model_copy(update=agreed)


def concatenated(pieces: list[TypedColumn]) -> TypedColumn:
    """The numbers or dates of several files."""
    whole = agreed_type([piece.type for piece in pieces])
    starts = np.cumsum([0, *(len(piece.values) for piece in pieces)])[:-1]
    ambiguities = [
        replace(ambiguity, rows=ambiguity.rows + start)
        for piece, start in zip(pieces, starts, strict=True)
        if (ambiguity := piece.ambiguity or _unit_ambiguity(piece, whole, "the first file"))
    ]
    alike = [ambiguity.rows for ambiguity in ambiguities if ambiguity.cause == ambiguities[0].cause]
    spelled = [piece.written for piece in pieces if piece.written is not None]
    return TypedColumn(
        whole,
        np.concatenate([piece.values for piece in pieces]),
        pd.concat(
            [piece.strays.set_axis(piece.strays.index + start) for piece, start in zip(pieces, starts, strict=True)]
        ),
        replace(ambiguities[0], rows=np.concatenate(alike)) if ambiguities else None,
        union_categoricals(spelled) if len(spelled) == len(pieces) else None,
    )


def _unit_ambiguity(column: TypedColumn, other: ColumnType, where: str) -> Ambiguity | None:
    own = column.type
    if own.below_one is None or other.below_one is None or own.unit == other.unit:
        return None
    rows = np.flatnonzero(np.isfinite(column.values))
    if own.unit and other.unit:
        return Ambiguity(rows, f'are in "{own.unit}", where {where} had "{other.unit}"', "Convert them.")
    if "%" in (own.unit, other.unit) and own.below_one != other.below_one:
        cure = f"Write them as {where} had them: 12.5% is read as 12.5, not as 0.125."
        return Ambiguity(rows, f"seem to be on another scale than in {where}", cure, is_about_scale=True)
    return None
