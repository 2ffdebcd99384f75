"""Write an xlsx workbook. A value that a cell cannot hold as it is goes in as text, or the write is refused."""

import datetime
import logging
import math
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from creditglm.data.tables.text import as_text
from creditglm.data.tables.unifying import converted
from creditglm.errors import DataError

_MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 32_767, 15
_FIRST_YEAR = 1901
_ROWS_BETWEEN_REPORTS = 50_000
log = logging.getLogger(__name__)


def write_spreadsheet(batches: Iterator[pa.Table], path: Path) -> None:
    # Rows wait in `tmpdir`, so that must be the draft's own folder, which is removed even after a kill.
    with (
        path.open("wb") as file,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": str(path.parent)}) as book,
    ):
        sheet, written = book.add_worksheet(), 0
        day, moment = (book.add_format({"num_format": style}) for style in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        for batch in batches:
            if max(written, 1) + len(batch) > _MOST_ROWS:
                raise DataError(f"The table is longer than a sheet's {_MOST_ROWS:,} rows. Write .csv or .parquet.")
            rows = list(zip(*map(_cells, batch.columns), strict=True))
            for row in rows if written else [tuple(batch.column_names), *rows]:
                for place, value in enumerate(row):
                    if type(value) in (float, int):
                        sheet.write_number(written, place, value)
                    elif isinstance(value, str):
                        _write_text(sheet, written, place, value, batch.column_names[place])
                    elif isinstance(value, datetime.date):
                        has_a_time = isinstance(value, datetime.datetime) and value.time() != datetime.time()
                        sheet.write_datetime(written, place, value, moment if has_a_time else day)
                    elif value is not None:
                        sheet.write(written, place, value)
                written += 1
                if written % _ROWS_BETWEEN_REPORTS == 0:
                    log.info("Wrote %s rows of the workbook; CSV or Parquet would be far quicker", f"{written:,}")


def _write_text(sheet: Worksheet, row: int, place: int, text: str, column: str) -> None:
    if len(text) > _MOST_CHARACTERS:
        raise DataError(
            f'Column "{column}" has {len(text):,} characters in row {row:,}, and a cell of a workbook holds '
            f"{_MOST_CHARACTERS:,}. Write .csv or .parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # the library would take it for its own markup
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, place, text)


def _cells(column: pa.ChunkedArray) -> list[object]:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_floating(kind):
        return [_float_cell(value) for value in converted(column, pa.float64()).to_pylist()]
    if pa.types.is_boolean(kind):
        return column.to_pylist()
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        values = column.to_pylist()
        # One id that is too long makes text of all, so that they can still be looked up together.
        if all(_digits(value) <= _MOST_DIGITS for value in values if value is not None):
            return values
    elif pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None):
        values = column.to_pylist()
        if all(_fits_a_date_cell(value) for value in values if value is not None):
            return values
    return as_text(column).to_pylist()


def _float_cell(value: float | None) -> float | str | None:
    if value is None or math.isnan(value):
        return None
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return str(int(value)) if 10**_MOST_DIGITS <= abs(value) < 2**63 else value


def _digits(value: int | Decimal) -> int:
    return len(str(abs(value))) if isinstance(value, int) else len(value.normalize().as_tuple().digits)


def _fits_a_date_cell(value: datetime.date) -> bool:
    """A cell has no dates before 1900, and loses parts of a second."""
    return value.year >= _FIRST_YEAR and not (getattr(value, "microsecond", 0) or getattr(value, "nanosecond", 0))
