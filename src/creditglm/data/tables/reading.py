"""Read a source's raw rows, and give them their types: together for training, or a batch at a time for scoring."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from creditglm.data.tables.columns import Told, typed_columns
from creditglm.data.tables.layout import like, loans_only
from creditglm.data.tables.locations import data_files
from creditglm.data.tables.notation import Notation
from creditglm.data.tables.raw import MOST_BYTES, MOST_ROWS, RawRows, refuse_above
from creditglm.data.tables.sources import raw_rows
from creditglm.data.tables.table import Origin, Table
from creditglm.data.tables.unifying import joined
from creditglm.names import Headers
from creditglm.study.data import Source
from creditglm.study.options import ColumnType, ReadOptions


@dataclass(frozen=True)
class Reader:
    """`types` and `id_column` name columns loosely; a column that fits one takes that name if `renames`."""

    folder: Path
    reading: ReadOptions = field(default_factory=ReadOptions)
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    id_column: str | None = None
    renames: bool = False

    def raw_batches(self, source: Source) -> Iterator[RawRows]:
        for file in data_files(source, self.folder):
            refuse_above(MOST_BYTES, sum(size for _, size, _ in file.states()), "bytes", file.name)
        rows, size = 0, 0
        for batch in self.lined_up(raw_rows(source, self.folder, self.reading)):
            rows, size = rows + len(batch.cells), size + batch.cells.nbytes
            refuse_above(MOST_ROWS, rows, "rows", batch.name)
            refuse_above(MOST_BYTES, size, "bytes", batch.name)
            yield batch

    def typed_together(self, batches: list[RawRows]) -> Table:
        """It empties the list, or the text would weigh on the rest of the run."""
        files = [_as_one(list(some)) for _, some in groupby(batches, lambda batch: batch.name)]
        batches.clear()
        table = self._typed([(file, Notation(file.delimiter)) for file in files], files[-1].cells.column_names)
        del files
        pa.default_memory_pool().release_unused()
        return table

    def batches(self, source: Source, columns: Sequence[str]) -> Iterator[tuple[RawRows, Table]]:
        """Each batch with all that it holds, and these columns of it typed. There is one, even without rows."""
        file, has_rows = None, False
        for raw in self.lined_up(raw_rows(source, self.folder, self.reading), keeps_unnamed=True):
            if raw.name != file:
                file, notation = raw.name, Notation(raw.delimiter)
            headers = Headers(raw.cells.column_names)
            used = list(dict.fromkeys(headers.require(name, raw.name) for name in columns)) or headers.all[:1]
            if len(raw.cells):
                has_rows = True
                yield raw, self._typed([(raw, notation)], used)
        if not has_rows:
            yield raw, self._typed([(raw, notation)], used)

    @staticmethod
    def lined_up(
        batches: Iterable[RawRows], keeps_unnamed: bool = False, first: RawRows | None = None
    ) -> Iterator[RawRows]:
        """All with the first file's columns, and without rows that hold no loan."""
        for raw in batches:
            part = loans_only(raw, keeps_unnamed)
            first = first or replace(part, cells=part.cells.schema.empty_table())
            yield like(part, first)

    def _typed(self, files: Sequence[tuple[RawRows, Notation]], names: Sequence[str]) -> Table:
        raws = [raw for raw, _ in files]
        headers = Headers(names)
        found = {header: name for name in self.types if (header := headers.find(name))}
        id_header = headers.find(self.id_column) if self.id_column else None
        known = {header: self.types[name] for header, name in found.items()}
        columns = typed_columns(files, list(names), Told(known, self.reading, id_header))
        if self.renames:
            columns = {found.get(header, header): column for header, column in columns.items()}
        origin = Origin(
            files=tuple(raw.name for raw in raws),
            file_of_row=np.repeat(np.arange(len(raws), dtype=np.int32), [len(raw.cells) for raw in raws]),
            lines=np.concatenate([raw.lines for raw in raws]),
            unit=raws[0].unit,
            in_an_assumed_encoding=tuple(raw.name for raw in raws if raw.encoding_is_assumed),
        )
        return Table(
            pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False),
            origin,
            types={name: column.type for name, column in columns.items()},
            strays={name: column.strays for name, column in columns.items() if len(column.strays)},
            ambiguities={name: column.ambiguity for name, column in columns.items() if column.ambiguity},
            written_dates={name: column.written for name, column in columns.items() if column.written is not None},
        )


def _as_one(batches: list[RawRows]) -> RawRows:
    cells, lines = joined([batch.cells for batch in batches]), np.concatenate([batch.lines for batch in batches])
    return replace(batches[0], cells=cells, lines=lines)
