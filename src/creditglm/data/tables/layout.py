"""Tell a file's loans from what is laid out around them, and line its columns up with another file's."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.arrays import Mask
from creditglm.data.tables.raw import RawRows
from creditglm.data.tables.text import as_text
from creditglm.errors import DataError, listing
from creditglm.names import looks_like_a_value, squeezed

_TOTALS = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt)\b:?", re.IGNORECASE)
_FILLERS = ("-", "%", "$", "€", "£", "¥", "USD", "EUR", "GBP")  # as in a row of units under the header
_ROWS_COMPARED = 100
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def loans_only(part: RawRows, keeps_unnamed: bool) -> RawRows:
    """Leave out empty rows, repeated headers and totals; and unnamed columns, such as R's row numbers."""
    names = part.cells.column_names
    if all(map(is_unnamed, names)):
        raise DataError(f"{part.name} has no named columns. Add a header row.")
    places = [
        place
        for place, column in enumerate(part.cells.columns)
        if not is_unnamed(names[place]) or (keeps_unnamed and not (part.is_laid_out and _are_blank(column).all()))
    ]
    cells = part.cells.select(places).rename_columns([names[place] or f"Unnamed: {place}" for place in places])
    if not len(cells) or not part.is_laid_out:
        return replace(part, cells=cells)
    kept = ~_hold_no_loan(cells)
    if kept.any():
        last = int(np.flatnonzero(kept)[-1])
        kept[last] = not _is_a_total(cells, last, kept)
    return replace(part, cells=cells) if kept.all() else replace(part, cells=cells.filter(kept), lines=part.lines[kept])


def like(part: RawRows, first: RawRows) -> RawRows:
    """With the columns of the first file, in its order and its spelling."""
    names = first.cells.column_names
    if part.cells.column_names == names:
        return part
    own, wanted = {squeezed(name): name for name in part.cells.column_names}, set(map(squeezed, names))
    differing = [name for name in names if squeezed(name) not in own and not is_unnamed(name)]
    differing += [name for key, name in own.items() if key not in wanted]
    if differing and all(map(is_unnamed, differing)):
        raise DataError(f"{part.name} has values in a column without a name, which earlier rows lack. Give it a name.")
    if differing or len(own) != part.cells.num_columns or len(wanted) != len(names):
        raise DataError(
            f"{part.name} and {first.name} differ in their columns: {listing(differing)}. "
            "Give all files the same columns."
        )
    found = [own.get(squeezed(name)) for name in names]
    columns = [pa.nulls(len(part.cells), pa.string()) if name is None else part.cells[name] for name in found]
    percentages = frozenset(name for name, old in zip(names, found, strict=True) if old in part.percentages)
    return replace(part, cells=pa.table(columns, names), percentages=percentages)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(as_text(column)).fill_null("")


def _are_blank(column: pa.ChunkedArray, *or_else: str) -> Mask:
    text = _trimmed(column)
    return pc.is_in(text, pa.array(["", *or_else], text.type)).to_numpy()


def _hold_no_loan(cells: pa.Table) -> Mask:
    """The rows in which each cell is empty, a dash, a unit, or the column's own name."""
    rows = np.flatnonzero(_are_blank(cells.column(0), *_FILLERS, cells.column_names[0]))
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if len(rows):
            rows = rows[_are_blank(column.take(rows), *_FILLERS, name)]
    found = np.zeros(len(cells), dtype=bool)
    found[rows] = True
    return found


def _is_a_total(cells: pa.Table, row: int, is_a_loan: Mask) -> bool:
    """A branch may be called Sum. A total has no other words, and stands under numbers or lacks what loans have."""
    named = cells.select([name for name in cells.column_names if not is_unnamed(name)])
    if not _TOTALS.fullmatch(_trimmed(named.column(0).slice(row, 1))[0].as_py()):
        return False
    texts = [_trimmed(column.slice(row, 1))[0].as_py() for column in named.columns[1:]]
    if not all(looks_like_a_value(text) for text in texts if text):
        return False
    loans = np.flatnonzero(is_a_loan[:row])
    above = _trimmed(named.column(0).take(loans[-_ROWS_COMPARED:])).to_pylist()
    if above and all(map(looks_like_a_value, above)):
        return True
    always_filled = [
        (text, _trimmed(column.take(loans[:1]))[0].as_py())
        for text, column in zip(texts, named.columns[1:], strict=True)
        if len(loans) and not _are_blank(column.take(loans)).any()
    ]
    lacking = [usual for text, usual in always_filled if not text]
    return not any(texts) or 2 * len(lacking) >= max(len(always_filled), 1) or not all(map(looks_like_a_value, lacking))
