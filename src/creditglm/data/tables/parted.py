"""A table of any size, as parts that agree on their columns' types and on the spelling of their labels."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from creditglm.arrays import Integers
from creditglm.data.tables import parquet
from creditglm.data.tables.agreement import Agreement, Survey
from creditglm.data.tables.locations import states_of
from creditglm.data.tables.raw import MOST_ROWS, RawRows, refuse_above
from creditglm.data.tables.reading import Reader
from creditglm.data.tables.sources import parquet_files, read_parquet_file
from creditglm.data.tables.table import Table, row_hashes
from creditglm.errors import DataError
from creditglm.parts import Parts, Task, Workers
from creditglm.sampling import random_fractions
from creditglm.study.data import Source

MOST_ROWS_OF_ONE_PART, MOST_CELLS_OF_ONE_PART = 1_500_000, 150_000_000  # up to here a table is read whole
PART_ROWS, PART_CELLS = 2**19, 12_000_000
_MOST_PARTS_OF_A_ROW_GROUP = 8  # each has to decode the rows before it
_GLIMPSE_ROWS, _GLIMPSE_CELLS, _GLIMPSE_ROWS_OF_A_FILE = 200_000, 20_000_000, 200


@dataclass(frozen=True)
class PartedTable:
    parts: Parts[Table]
    first: Table  # its types and its origin's files are those of the whole
    rows_by_file: Integers

    def __len__(self) -> int:
        return sum(self.parts.rows)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the contents, which is the same however they were saved."""
        digest = hashlib.sha256("\0".join(self.first.frame.columns).encode())
        for hashes in self.parts.each(_hashes, "Taking the fingerprint"):
            digest.update(hashes.tobytes())
        return digest.hexdigest()[:16]

    def glimpsing(self, run: int = 1) -> Callable[[Table], Table]:
        """It takes from a part some runs of lines, drawn by lot and missing no file. A small table stays whole."""
        most = min(_GLIMPSE_ROWS, _GLIMPSE_CELLS // len(self.first.types))
        strides = np.clip(self.rows_by_file // _GLIMPSE_ROWS_OF_A_FILE, 1, max(len(self) // most, 1))
        return partial(_glimpse, None if self.parts.is_whole else strides, run)

    def rows_at(self, positions: Integers) -> Table:
        return Table.joined(list(self.parts.each(_taken, "Finding rows", self.within_parts(positions))))

    def within_parts(self, positions: Integers) -> list[Integers]:
        """Rising positions in the table, as those within each part."""
        ends = np.cumsum(self.parts.rows)
        found = np.split(positions, positions.searchsorted(ends[:-1]))
        return [own - (end - rows) for own, end, rows in zip(found, ends, self.parts.rows, strict=True)]


def read_table(reader: Reader, source: Source, workers: Workers) -> PartedTable:
    before, parts = states_of(source, reader.folder), _parts(reader, source, workers)
    agreement = Agreement(list(parts.each(Survey.of, "Comparing the parts")))
    if not parts.is_whole and (types := agreement.types_to_read_again_with(reader.types)) != reader.types:
        del parts
        parts = _parts(replace(reader, types=types), source, workers)
        agreement = Agreement(list(parts.each(Survey.of, "Comparing the parts")))
    if states_of(source, reader.folder) != before:
        raise parquet.changed_error("The data")
    parts = parts.viewed(agreement.conforming(), np.cumsum([0, *parts.rows[:-1]]).tolist())
    [first] = parts.first().values("Reading")
    return PartedTable(parts, first, agreement.rows_by_file)


def _parts(reader: Reader, source: Source, workers: Workers) -> Parts[Table]:
    """Parquet is read a part at a time by whoever will hold that part. All else can only be read from start to end."""
    files = parquet_files(source, reader.folder)
    columns, rows = max((one.columns for one in files), default=0), sum(sum(one.row_groups) for one in files)
    if not _is_small(rows, columns):
        refuse_above(MOST_ROWS, rows, "rows", files[0].file.name)
        can_be_cut = max(max(one.row_groups) for one in files) <= _MOST_PARTS_OF_A_ROW_GROUP * PART_ROWS
        if can_be_cut and workers.can_run(files[-1].is_unchanged):
            [heading] = reader.lined_up(read_parquet_file(files[0], range(0)))
            ranges = (((file, rows), len(rows)) for file in files for rows in file.ranges(_part_rows(columns)))
            tasks = _gathered(ranges, _part_rows(columns), lambda some: partial(_read_ranges, reader, heading, some))
            return Parts.made_by(workers, tasks, "Reading", rows, is_used_often=False)

    batches, first, rows = reader.raw_batches(source), list[RawRows](), 0
    for batch in batches:
        first.append(batch)
        rows, columns = rows + len(batch.cells), batch.cells.num_columns
        if not _is_small(rows, columns):
            break
    else:
        return Parts.whole(reader.typed_together(first), rows)
    pieces = (piece for batch in chain(_emptied(first), batches) for piece in _cut(batch, _part_rows(columns)))
    tasks = _gathered(pieces, _part_rows(columns), lambda some: partial(_typed, reader, workers.handed_over(some)))
    return Parts.made_by(workers, tasks, "Reading", None, is_used_often=False)


def _is_small(rows: int, columns: int) -> bool:
    return rows <= MOST_ROWS_OF_ONE_PART and rows * columns <= MOST_CELLS_OF_ONE_PART


def _part_rows(columns: int) -> int:
    return min(PART_ROWS, PART_CELLS // columns)


def _gathered[Piece](pieces: Iterable[tuple[Piece, int]], most: int, work_on: Callable) -> Iterator[tuple[Task, int]]:
    """A task for each run of neighbours, of up to so many rows. A piece without rows never stands alone."""
    some, total = list[Piece](), 0
    for piece, rows in pieces:
        if total + rows > most:
            yield Task(work_on(some)), total
            some, total = [], 0
        some.append(piece)
        total += rows
    yield Task(work_on(some)), total


def _emptied(batches: list[RawRows]) -> Iterator[RawRows]:
    while batches:
        yield batches.pop(0)


def _cut(batch: RawRows, most: int) -> Iterator[tuple[RawRows, int]]:
    for start in range(0, max(len(batch.cells), 1), most):
        lines = batch.lines[start : start + most]
        yield replace(batch, cells=batch.cells.slice(start, most), lines=lines), len(lines)


def _typed(reader: Reader, batches: Callable[[], list[RawRows]]) -> Table:
    return reader.typed_together(batches())


def _read_ranges(reader: Reader, heading: RawRows, ranges: Sequence[tuple[parquet.ParquetFile, range]]) -> Table:
    """A cluster does this again for a part whose worker is lost, and by then the file may be another."""
    spans: list[tuple[parquet.ParquetFile, range]] = []
    for file, rows in ranges:  # a file is opened once, since its footer grows with its row groups
        if spans and spans[-1][0] is file and spans[-1][1].stop == rows.start:
            spans[-1] = file, range(spans[-1][1].start, rows.stop)
        else:
            spans.append((file, rows))
    try:
        batches = chain.from_iterable(read_parquet_file(file, rows) for file, rows in spans)
        table = reader.typed_together(list(reader.lined_up(batches, first=heading)))
    except DataError:
        parquet.refuse_changed(file for file, _ in ranges)
        raise
    parquet.refuse_changed(file for file, _ in ranges)
    return table


def _hashes(table: Table) -> np.ndarray:
    return row_hashes(table.frame)


def _taken(table: Table, rows: Integers) -> Table:
    return table.take(rows).renumbered()


def _glimpse(strides: Integers | None, run: int, table: Table) -> Table:
    if strides is None:
        return table
    rows, origin = table.frame.index.to_numpy(), table.origin
    # Every n-th line would miss most months of a table that has a line for each account and month.
    drawn = random_fractions(origin.lines[rows] // run, seed=0) * strides[origin.file_of_row[rows]] <= 1
    return _taken(table, np.flatnonzero(drawn))
