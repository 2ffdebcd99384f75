"""Read the three columns of a payment history, in about six bytes a row.

A history has many rows, and few different periods and states. So each row keeps only small codes, and the values behind
the codes are interpreted once, when all of them have been seen.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.arrays import Integers
from creditglm.data.outcomes.numbering import Numbering, keys_of
from creditglm.data.tables.locations import states_of
from creditglm.data.tables.parquet import ParquetFile, changed_error
from creditglm.data.tables.raw import MOST_ROWS, RawRows, refuse_above
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.sources import explaining_damage, parquet_files
from creditglm.data.tables.table import Table
from creditglm.data.tables.text import as_text
from creditglm.names import Headers
from creditglm.parts import Parts, with_progress
from creditglm.study.data import Source, Target
from creditglm.threads import side_by_side

_DOING = "Reading the history"
_ROWS_OF_A_TASK = 1_000_000


@dataclass(frozen=True)
class Coded:
    """A column as its different values, and for each row the place of its value among them."""

    values: pa.Array
    codes: Integers


@dataclass(frozen=True)
class HistoryRows:
    """Some neighbouring rows of one file of a history."""

    heading: RawRows  # the file's name and notation; if the line numbers are consecutive, it keeps only the first
    loans: Integers  # each id's key, which `_numbered` replaces by the loan's number
    periods: Coded
    states: Coded

    def __len__(self) -> int:
        return len(self.loans)

    def lines_of(self, rows: Integers) -> Integers:
        """Return where these rows are in their file."""
        lines = self.heading.lines
        return lines[rows] if len(lines) == len(self) else lines[0] + rows


def rows_of_source(reader: Reader, source: Source, target: Target, numbers: Numbering) -> list[HistoryRows]:
    """Read a history from a file or a query, and add its loans to `numbers`."""
    before = states_of(source, reader.folder)
    if files := parquet_files(source, reader.folder):
        total = sum(sum(file.row_groups) for file in files)
        refuse_above(MOST_ROWS, total, "rows", files[0].file.name)
        tasks = ((file, rows) for file in files for rows in _whole_row_groups(file))
        found = _numbered(chain.from_iterable(side_by_side(partial(_of_parquet, target), tasks)), numbers, total)
    else:
        found = _numbered(side_by_side(partial(_coded, target), reader.raw_batches(source)), numbers, None)
    if states_of(source, reader.folder) != before:
        raise changed_error("The history")
    return found


def rows_of_table(parts: Parts[Table], target: Target, numbers: Numbering) -> list[HistoryRows]:
    """Take a history from a table that has been read already, and add its loans to `numbers`."""
    return _numbered(chain.from_iterable(parts.each(partial(_of_part, target), _DOING)), numbers, sum(parts.rows))


def _columns(target: Target) -> tuple[str, str, str]:
    assert target.history is not None
    return target.history.loan, target.history.period, target.column


def _numbered(batches: Iterable[HistoryRows], numbers: Numbering, total: int | None) -> list[HistoryRows]:
    sizes: list[int] = []

    def numbering() -> Iterator[HistoryRows]:
        for batch in batches:
            sizes.append(len(batch))
            yield replace(batch, loans=numbers.add(batch.loans))

    found = list(with_progress(numbering(), sizes, total, _DOING))
    return [batch for batch in found if len(batch)] or found[:1]


def _whole_row_groups(file: ParquetFile) -> Iterator[range]:
    start = 0
    for end in accumulate(file.row_groups):
        if end - start >= _ROWS_OF_A_TASK or end == sum(file.row_groups):
            yield range(start, end)
            start = end


def _of_parquet(target: Target, task: tuple[ParquetFile, range]) -> list[HistoryRows]:
    file, rows = task
    with explaining_damage(file.file):
        batches = file.batches(rows, _columns(target))
        return [_coded(target, RawRows(file.file.name, cells, np.array([start + 1]))) for start, cells in batches]


def _of_part(target: Target, table: Table) -> list[HistoryRows]:
    headers, origin = Headers(table.frame.columns), table.origin
    names = [headers.require(name, origin.name) for name in _columns(target)]
    # Dates go as they were written, so that a doubt about the order of day and month is not lost.
    cells = pa.table({name: pa.array(table.written_dates.get(name, table.frame[name])) for name in names})
    by_file = pd.Series(origin.file_of_row).groupby(origin.file_of_row).indices or {0: np.arange(0)}
    return [
        _coded(target, RawRows(origin.files[file], cells.take(rows), origin.lines[rows], origin.unit))
        for file, rows in by_file.items()
    ]


def _coded(target: Target, raw: RawRows) -> HistoryRows:
    headers = Headers(raw.cells.column_names)
    loans, periods, states = (raw.cells[headers.require(name, raw.name)] for name in _columns(target))
    counts_up = len(raw.lines) and raw.lines[-1] - raw.lines[0] == len(raw.lines) - 1
    heading = replace(raw, cells=pa.table({}), lines=raw.lines[:1].copy() if counts_up else raw.lines)
    return HistoryRows(heading, keys_of(loans), _dictionary(periods), _dictionary(states))


def _dictionary(column: pa.ChunkedArray) -> Coded:
    kind = column.type
    if pa.types.is_signed_integer(kind) or pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        # For the few values of such a column, this is several times as quick as Arrow.
        numbering, as_integers = Numbering(), pa.type_for_alias(f"int{kind.bit_width}")
        codes = numbering.add(keys_of(pa.chunked_array([one.view(as_integers) for one in column.chunks], as_integers)))
        if codes.min(initial=0) >= 0:  # there is no blank
            values = pa.array(numbering.keys()).cast(as_integers).view(kind)
            return _in_few_bytes(values, codes)
    column = column if pa.types.is_primitive(kind) and kind != pa.float16() else as_text(column)
    encoded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
    return _in_few_bytes(encoded.dictionary, encoded.indices.to_numpy())


def _in_few_bytes(values: pa.Array, codes: Integers) -> Coded:
    return Coded(values, codes.astype(np.uint8 if len(values) <= 2**8 else np.int32))
