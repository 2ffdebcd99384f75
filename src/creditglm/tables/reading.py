"""Read a source whole for training, or in batches for scoring."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.errors import DataError, listing
from creditglm.names import Headers, squeezed
from creditglm.study.data import Source
from creditglm.study.options import ColumnType, Reading
from creditglm.tables.columns import typed_columns
from creditglm.tables.raw import MOST_BYTES, MOST_ROWS, RawRows, refuse_above
from creditglm.tables.sources import data_files, raw_rows
from creditglm.tables.table import Origin, Table
from creditglm.tables.text import as_text

_TOTALS = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt)\b:?", re.IGNORECASE)
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


@dataclass(frozen=True)
class Reader:
    """`types` and `id_column` name columns loosely; a column that fits one takes that name if `renames`."""

    folder: Path
    reading: Reading = field(default_factory=Reading)
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    id_column: str | None = None
    renames: bool = False

    def read(self, source: Source) -> Table:
        for file in data_files(source, self.folder):
            refuse_above(MOST_BYTES, sum(size for _, size, _ in file.states()), "bytes", file.name)
        parts, rows, size = [], 0, 0
        for part in self.raw_batches(source):
            rows, size = rows + len(part.cells), size + part.cells.nbytes
            refuse_above(MOST_ROWS, rows, "rows", part.name)
            refuse_above(MOST_BYTES, size, "bytes", part.name)
            parts.append(part)
        table = self.typed(parts)
        del parts, part
        pa.default_memory_pool().release_unused()  # or the text would weigh on the rest of the run
        return table

    def raw_batches(self, source: Source) -> Iterator[RawRows]:
        """All with the first file's columns, and without rows that hold no loan."""
        first = None
        for part in map(_loans_only, raw_rows(source, self.folder, self.reading)):
            first = first or part
            yield replace(part, cells=_like(part, first))

    def typed(self, parts: Sequence[RawRows]) -> Table:
        cells = _joined([part.cells for part in parts])
        headers = Headers(cells.column_names)
        found = {header: name for name in self.types if (header := headers.find(name))}
        id_header = headers.find(self.id_column) if self.id_column else None
        points_are_decimal = all(part.points_are_decimal for part in parts)
        known = {header: self.types[name] for header, name in found.items()}
        columns = typed_columns(cells, known, self.reading, points_are_decimal, id_header)
        if self.renames:
            columns = {found.get(header, header): column for header, column in columns.items()}

        files = tuple(dict.fromkeys(part.name for part in parts))
        file_of_row = np.repeat(
            np.array([files.index(part.name) for part in parts], np.int32), [len(part.cells) for part in parts]
        )
        return Table(
            pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False),
            Origin(files, file_of_row, np.concatenate([part.lines for part in parts]), parts[0].unit),
            types={name: column.type for name, column in columns.items()},
            strays={name: column.strays for name, column in columns.items() if len(column.strays)},
            doubts={name: column.doubt for name, column in columns.items() if column.doubt},
        )


def _loans_only(part: RawRows) -> RawRows:
    """Leave out unnamed columns, such as R's row numbers; and empty rows, repeated headers and totals."""
    cells = part.cells.select(
        [place for place, name in enumerate(part.cells.column_names) if not _UNNAMED.fullmatch(name)]
    )
    if not cells.num_columns:
        raise DataError(f"{part.name} has no named columns. Add a header row.")
    if not len(cells) or not part.is_laid_out:
        return replace(part, cells=cells)

    first = pc.utf8_trim_whitespace(as_text(cells.column(0))) if pa.types.is_string(cells.column(0).type) else None
    suspect = (
        cells.column(0).is_null()
        if first is None
        else pc.is_in(first.fill_null(""), pa.array(["", "-", cells.column_names[0]], first.type))
    )
    rows = np.flatnonzero(suspect.to_numpy())
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if len(rows):
            text = pc.utf8_trim_whitespace(as_text(column.take(rows))).fill_null("")
            rows = rows[pc.is_in(text, pa.array(["", "-", name], text.type)).to_numpy()]
    kept = np.ones(len(cells), dtype=bool)
    kept[rows] = False
    if first is not None and kept.any():
        last = len(kept) - 1 - kept[::-1].argmax()
        others = cells.slice(last, 1).to_pylist()[0].values()
        kept[last] = not (_TOTALS.fullmatch(first[last].as_py() or "") and any(value in (None, "") for value in others))
    return replace(part, cells=cells) if kept.all() else replace(part, cells=cells.filter(kept), lines=part.lines[kept])


def _like(part: RawRows, first: RawRows) -> pa.Table:
    names = first.cells.column_names
    if part.cells.column_names == names:
        return part.cells
    own = {squeezed(name): name for name in part.cells.column_names}
    differing = [name for name in names if squeezed(name) not in own]
    differing += [name for key, name in own.items() if key not in set(map(squeezed, names))]
    if differing or len(own) != len(names):
        raise DataError(
            f"{part.name} and {first.name} differ in their columns: {listing(differing)}. Give all files the same."
        )
    return part.cells.select([own[squeezed(name)] for name in names]).rename_columns(names)


def _joined(tables: list[pa.Table]) -> pa.Table:
    """Where the pieces disagree on a column's type, it is typed from its text."""
    tables = [table for table in tables if len(table)] or tables[:1]
    columns = []
    for pieces in zip(*(table.columns for table in tables), strict=True):
        if len({piece.type for piece in pieces}) > 1:
            pieces = tuple(as_text(piece).cast(pa.large_string()) for piece in pieces)
        columns.append(pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type))
    return pa.table(columns, tables[0].column_names)
