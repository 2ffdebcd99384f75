"""Write a table as CSV, Parquet or xlsx: in batches, whole or not at all, and with text that stays text."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from creditglm.errors import DataError
from creditglm.files import written_whole

_SPREADSHEET_ROWS = 1_048_576
_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-]([\d.,' ]+([eE][+-]?\d+)?%?)?\s*$"


def write_table(batches: Iterable[pa.Table], path: Path) -> None:
    """The format follows the file's ending. There must be a batch, though it may be empty."""
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_xlsx}
    if path.suffix.lower() not in writers:
        raise DataError(f"{path} has an ending that cannot be written. Use .csv, .parquet or .xlsx.")
    batches = iter(batches)
    with written_whole(path) as draft:
        first = next(batches)
        writers[path.suffix.lower()](chain([first], batches), first.schema, draft)


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """A named index is written too."""
    write_table([pa.Table.from_pandas(frame.reset_index(drop=not any(frame.index.names)), preserve_index=False)], path)


def _write_parquet(batches: Iterator[pa.Table], schema: pa.Schema, path: Path) -> None:
    # A third of the time would go on the range of each column of labels, and on dictionaries of probabilities.
    ranged = [field.name for field in schema if not pa.types.is_dictionary(field.type)]
    with pyarrow.parquet.ParquetWriter(
        path, schema, write_statistics=ranged, dictionary_pagesize_limit=2**16
    ) as writer:
        for batch in batches:
            writer.write_table(batch.cast(schema))


def _write_csv(batches: Iterator[pa.Table], schema: pa.Schema, path: Path) -> None:
    names = _defused(pa.chunked_array([schema.names])).to_pylist()
    with path.open("wb") as file:
        for place, batch in enumerate(batches):
            safe = pa.table([_defused(column) for column in batch.columns], names)
            pyarrow.csv.write_csv(safe, file, pyarrow.csv.WriteOptions(include_header=place == 0))


def _defused(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    risky = pc.match_substring_regex(column, _FORMULA_START)
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def _write_xlsx(batches: Iterator[pa.Table], schema: pa.Schema, path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    options |= {"nan_inf_to_errors": True, "remove_timezone": True}
    with (
        path.open("wb") as file,
        xlsxwriter.Workbook(file, options | {"default_date_format": "yyyy-mm-dd"}) as workbook,
    ):
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # or {=1+1} is a formula
        sheet.write_row(0, 0, schema.names)
        written = 1
        for batch in batches:
            if written + len(batch) > _SPREADSHEET_ROWS:
                raise DataError(f"A sheet holds {_SPREADSHEET_ROWS:,} rows, too few. Write .csv or .parquet.")
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                sheet.write_row(written, 0, row)
                written += 1
