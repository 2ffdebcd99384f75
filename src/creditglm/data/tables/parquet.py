"""Parquet files, and folders of them. Each file is read with its own types, since parts often differ in those."""

import posixpath
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.local import LocalFileSystem

from creditglm.data.tables.locations import PARQUET, DataFile
from creditglm.data.tables.raw import MOST_COLUMNS, RawRows, refuse_above
from creditglm.errors import DataError
from creditglm.names import Headers
from creditglm.threads import thread_count

FOLDER_CURE = "A folder must hold Parquet files only; for others use a glob, such as *.csv."
_BATCH_ROWS = 262_144
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Beside these, some of the Parquet files hold rows that were deleted, replaced or never committed.
_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
    "metadata/*.metadata.json": "an Iceberg table",
}


def holds_no_rows(path: str) -> bool:
    """Whether a file in a folder or an archive is only a marker, a checksum or something that a desktop left."""
    *folders, name = (step for step in PurePosixPath(path).parts if step != ".")
    is_a_marker = (name.startswith("_") and not PurePosixPath(name).suffix) or re.match(r"_(committed|started)_", name)
    is_hidden = any(step.startswith((".", "~$", "__MACOSX")) for step in (*folders, name))
    return bool(is_a_marker or is_hidden or name in ("Thumbs.db", "desktop.ini") or name.endswith("_$folder$"))


def refuse_table_formats(files: Sequence[DataFile]) -> None:
    """A glob, or the name of one partition, can lead into such a table too."""
    homes = {}
    for file in files:
        path = PurePosixPath(_whole_path(file))
        folder = path if file.is_folder else path.parent
        while "=" in folder.name or (folder.name == "data" and not file.system.exists(f"{folder}/_delta_log")):
            folder = folder.parent
        homes[folder] = file.system
    for folder, system in homes.items():
        for log, kind in _LOGS.items():
            if system.glob(f"{folder}/{log}") if "*" in log else system.exists(f"{folder}/{log}"):
                raise _table_format_error(folder.name, kind)


def parts_of(folder: DataFile, paths: Sequence[str] | None = None) -> list[DataFile]:
    """`paths` are those of all files in it, if they are known already."""
    root, parts = _whole_path(folder).rstrip("/"), []
    for path in sorted(folder.system.find(root) if paths is None else paths):
        within = path.removeprefix(root).lstrip("/")
        for step in PurePosixPath(within).parts:
            if step in _LOGS:
                raise _table_format_error(folder.name, _LOGS[step])
            if step == "_temporary":
                raise DataError(f"{folder.name} is still being written, or its job failed. Write it again.")
        is_a_note = PurePosixPath(within).name.startswith("_") and not within.lower().endswith(PARQUET)
        if not (holds_no_rows(within) or is_a_note):
            parts.append(DataFile(folder.system, path, False, f"{folder.name}/{within}"))
    if not parts:
        raise DataError(f"The folder {folder.name} has no files. {FOLDER_CURE}")
    return parts


def partitions_among(files: Sequence[DataFile]) -> tuple[DataFile, list[str]] | None:
    """If a glob matched Parquet files under names such as region=01: the folder above those, and the files' paths."""
    if len(files) < 2 or not any("=" in file.path for file in files):
        return None
    home, system = PurePosixPath(posixpath.commonpath([file.path for file in files])), files[0].system
    while "=" in home.name:
        home = home.parent
    paths = [path for file in files for path in (system.find(file.path) if file.is_folder else [file.path])]
    within = [posixpath.relpath(path, home) for path in paths]
    has_other_files = not all(path.lower().endswith(PARQUET) or holds_no_rows(path) for path in within)
    if has_other_files or not any(map(_partition_values, within)):
        return None
    folder = DataFile(system, str(home), True)
    return folder, [f"{_whole_path(folder)}/{path}" for path in within]


@dataclass(frozen=True)
class ParquetFile:
    file: DataFile
    added: dict[str, pa.Scalar] | None = None  # in a folder, the columns that the names above it give
    columns: int = 0  # these three are known once it is `measured`
    row_groups: tuple[int, ...] = ()
    states: object = None

    def measured(self) -> ParquetFile:
        states = self.file.states()
        with _opened(self.file) as content:
            columns = content.metadata.num_columns + len(self.added or ())
            return replace(self, columns=columns, row_groups=_row_groups(content), states=states)

    def is_unchanged(self) -> bool:
        with suppress(OSError):
            return self.file.states() == self.states
        return False

    def ranges(self, most_rows: int) -> Iterator[range]:
        """Its row groups, the large ones cut evenly."""
        for start, rows in zip(accumulate(self.row_groups, initial=0), self.row_groups, strict=False):
            pieces = -(-rows // most_rows)
            yield from (range(start + rows * at // pieces, start + rows * (at + 1) // pieces) for at in range(pieces))

    def read(self, rows: range | None = None) -> Iterator[RawRows]:
        """Yield all its rows, or some. The first batch is empty, so that there always is one."""
        for start, cells in self.batches(rows):
            yield RawRows(self.file.name, cells, np.arange(start + 1, start + 1 + len(cells)))

    def batches(self, rows: range | None, columns: Sequence[str] | None = None) -> Iterator[tuple[int, pa.Table]]:
        """Yield some rows and columns, each batch after the position of its first row. The first has every column."""
        name = self.file.name
        with _opened(self.file) as content:
            schema = content.schema_arrow
            refuse_above(MOST_COLUMNS, len(schema), "columns", name)
            if len(set(schema.names)) < len(schema):
                raise DataError(f"{name} has two columns of the same name. Give each column its own name.")
            intervals = [one.path for one in content.schema if one.converted_type == "INTERVAL"]
            index, count = _range_index(schema, even_unnamed=self.added is None), rows.start if rows else 0
            wanted = columns and list(filter(None, map(Headers(schema.names).find, columns)))
            for cells in chain([schema.empty_table()], _gathered(_batches(content, rows, wanted))):
                for column in set(intervals) & set(cells.column_names):
                    cells = cells.set_column(cells.column_names.index(column), column, _interval_texts(cells[column]))
                if index:
                    places = np.arange(len(cells)) + count
                    cells = cells.add_column(0, index["name"], pa.array(index["start"] + index["step"] * places))
                for column, value in (self.added or {}).items():
                    if column not in cells.column_names:
                        cells = cells.append_column(column, pa.repeat(value, len(cells)))
                yield count, cells.replace_schema_metadata()
                count += len(cells)


def refuse_changed(files: Iterable[ParquetFile]) -> None:
    for file in {one.file.path: one for one in files}.values():
        if not file.is_unchanged():
            raise changed_error(file.file.name)


def changed_error(name: str) -> DataError:
    return DataError(
        f"{name} changed while this run was reading it. Run it again once nothing is writing to the files."
    )


def files_in(folder: DataFile, paths: Sequence[str] | None = None) -> list[ParquetFile]:
    """Folder names such as region=01 become columns."""
    parts = parts_of(folder, paths)
    keys = [_partition_values(part.name.removeprefix(folder.name)) for part in parts]
    are_whole = {
        name: all(re.fullmatch(r"0|-?[1-9]\d{0,8}", one.get(name) or "0") for one in keys)
        for name in set().union(*keys)
    }
    kinds = {name: pa.int32() if is_whole else pa.string() for name, is_whole in are_whole.items()}
    return [
        ParquetFile(part, {name: pa.scalar(value, pa.string()).cast(kinds[name]) for name, value in values.items()})
        for part, values in zip(parts, keys, strict=True)
    ]


def read_folder(folder: DataFile, only: str | None, paths: Sequence[str] | None = None) -> Iterator[RawRows]:
    """A part without rows counts only if none has any."""
    has_rows = False
    for part in files_in(folder, paths):
        for batch in part.read() if only in (None, part.file.path) else ():
            if len(batch.cells):
                has_rows = True
                yield batch
    if not has_rows:
        yield batch


@contextmanager
def _opened(file: DataFile) -> Iterator[pyarrow.parquet.ParquetFile]:
    if isinstance(file.system, LocalFileSystem):
        stream = pa.OSFile(file.path)
    elif isinstance(file.system, AbstractArchiveFileSystem):  # each step back would unpack it again from its start
        stream = pa.BufferReader(file.system.cat_file(file.path))
    else:
        stream = file.system.open(file.path)
    with stream:  # Spark's INT96 dates would wrap around in nanoseconds, and 9999-12-31 often means "still open"
        yield pyarrow.parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us", arrow_extensions_enabled=False)


def _row_groups(content: pyarrow.parquet.ParquetFile) -> tuple[int, ...]:
    return tuple(content.metadata.row_group(place).num_rows for place in range(content.num_row_groups))


def _batches(
    content: pyarrow.parquet.ParquetFile, rows: range | None, columns: Sequence[str] | None
) -> Iterator[pa.RecordBatch]:
    """Arrow's datasets are no use here: they read on into memory, however slowly the batches are taken."""
    rows = range(content.metadata.num_rows) if rows is None else rows
    for group, (start, end) in enumerate(pairwise(accumulate(_row_groups(content), initial=0))):
        if max(start, rows.start) >= min(end, rows.stop):
            continue
        for batch in content.iter_batches(_BATCH_ROWS, [group], columns, use_threads=thread_count() > 1):
            if start + len(batch) > rows.start:
                yield batch[max(rows.start - start, 0) : rows.stop - start]
            start += len(batch)
            if start >= rows.stop:
                return


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """A streaming writer may make row groups so small that each would cost more than its rows."""
    some, rows = [], 0
    for batch in batches:
        some.append(batch)
        rows += len(batch)
        if rows >= _BATCH_ROWS // 4:
            yield pa.Table.from_batches(some)
            some, rows = [], 0
    if some:
        yield pa.Table.from_batches(some)


def _table_format_error(name: str, kind: str) -> DataError:
    return DataError(
        f"{name} is {kind}, and its files may hold rows that are no longer in it. "
        "Export its current rows to Parquet, or read it with a query."
    )


def _whole_path(file: DataFile) -> str:
    return Path(file.path).resolve().as_posix() if isinstance(file.system, LocalFileSystem) else file.path


def _partition_values(path: str) -> dict[str, str | None]:
    pairs = (step.partition("=") for step in PurePosixPath(path).parts[:-1] if "=" in step)
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, _, value in pairs}


def _range_index(schema: pa.Schema, even_unnamed: bool) -> dict | None:
    """pandas stores an index that counts evenly as a note and no column, though it may be the loans' key."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in schema.names:
            if index["name"] is not None:
                return index | {"name": str(index["name"])}
            if even_unnamed and (index["start"], index["step"]) != (0, 1):
                return index | {"name": "__index_level_0__"}
    return None


def _interval_texts(column: pa.ChunkedArray) -> pa.Array:
    """Arrow gives an interval's months, days and milliseconds as bare bytes. This is ISO 8601."""
    parts = (None if value is None else struct.unpack("<III", value) for value in column.to_pylist())
    return pa.array([one and f"P{one[0]}M{one[1]}DT{one[2] / 1000:.15g}S" for one in parts], pa.string())
