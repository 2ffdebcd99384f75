"""Excel workbooks."""

import datetime
import io
import zipfile
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from creditglm.data.labels import match_levels
from creditglm.data.tables.header import ROWS_SEARCHED, column_names, header_place
from creditglm.data.tables.raw import MOST_SPREADSHEET_BYTES, RawRows, refuse_above
from creditglm.data.tables.workbook import Workbook
from creditglm.errors import DataError, listing, suggestion

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
# The library holds every cell up to the last row and column, filled or not.
_CELLS_ALWAYS_READ, _MOST_EMPTY_CELLS_FOR_A_FILLED_ONE = 2_000_000, 50


def read_spreadsheet(content: bytes, name: str, sheet: str | None) -> RawRows:
    try:
        parts = None  # an old xls file is no archive, and its sheets are small
        if not (name.lower().endswith(".xls") and content.startswith(_OLD_EXCEL)):
            archive = zipfile.ZipFile(io.BytesIO(content))
            unzipped = sum(member.file_size for member in archive.infolist())
            refuse_above(MOST_SPREADSHEET_BYTES, unzipped, "bytes of cells", name)
            parts = Workbook(archive)
        found = _sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), parts, name, sheet)
        rows = found.to_python(skip_empty_area=False, preserve_errors=True)
        percentages = parts.percentage_cells(found.name) if parts else {}
    except zipfile.BadZipFile, CalamineError, KeyError, ParseError:
        raise DataError(f"{name} is not an xlsx workbook, or has a password. Save it again without one.") from None
    for column, shown in percentages.items():
        _sign_percentages_among_plain_numbers(rows, column, shown)
    opening = [[_text(cell) or "" for cell in row] for row in rows[:ROWS_SEARCHED]]
    place = header_place(opening, name)
    names = column_names(opening[place], name)
    columns = list(zip(*rows[place + 1 :], strict=True)) or [()] * len(names)
    return RawRows(
        name,
        pa.table([_array(column) for column in columns], names),
        np.arange(place + 1, len(rows)) + 1,
        is_laid_out=True,
        percentages=frozenset(header for place, header in enumerate(names) if place in percentages),
    )


def without_marks(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of this reader's, without the exponent that `_text` adds."""
    if not pa.types.is_string(column.type):
        return column
    return pc.replace_substring_regex(column, r"^(-?\d+\.\d{3})e0$", r"\1")


def _sheet(workbook: CalamineWorkbook, parts: Workbook | None, name: str, wanted: str | None) -> CalamineSheet:
    def opened(sheet: str) -> CalamineSheet:
        extent = parts.extent(sheet) if parts else None
        if extent and extent.rows * extent.columns > max(
            _CELLS_ALWAYS_READ, _MOST_EMPTY_CELLS_FOR_A_FILLED_ONE * extent.filled
        ):
            cells = " and ".join(dict.fromkeys([extent.lowest, extent.furthest]))
            raise DataError(
                f'{name}, sheet "{sheet}": something stands far from the table, as far as {cells}. '
                "Delete what is not part of the table."
            )
        return workbook.get_sheet_by_name(sheet, load_merged_cells=False)

    if wanted is not None:
        [found] = match_levels([wanted], workbook.sheet_names)
        if found is None:
            raise DataError(f'{name} has no sheet "{wanted}". {suggestion(wanted, workbook.sheet_names)}')
        return opened(found)
    sheets = [opened(one.name) for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    # A cover or a page of notes is no table.
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets[:1]
    if len(tables) > 1:
        raise DataError(
            f"{name} has tables on several sheets: {listing(sheet.name for sheet in tables)}. "
            "Name one, with data.sheet in the study or with --sheet."
        )
    if not tables:
        raise DataError(f"{name} has no visible sheet. Name one, with data.sheet in the study or with --sheet.")
    return tables[0]


def _sign_percentages_among_plain_numbers(rows: list[list], column: int, shown: list[int]) -> None:
    """Where 48% was typed among numbers such as 38, the cell holds 0.48. It becomes the text that it shows."""
    numbers = {
        place: row[column] for place, row in enumerate(rows) if type(row[column]) in (float, int) and row[column]
    }
    signed = {place: numbers.pop(place) for place in shown if place in numbers}
    if signed and numbers:
        typical_plain, typical_signed = (np.median(np.abs(list(some.values()))) for some in (numbers, signed))
        for place in signed if typical_plain > 10 * typical_signed else ():
            rows[place][column] = f"{_text(round(100.0 * signed[place], 10))}%"


def _array(cells: tuple[object, ...]) -> pa.Array:
    filled = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, filled)) - {type(None)}
    if kinds <= {float, int}:
        numbers = pa.array(filled, pa.float64())
        are_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
        return numbers.cast(pa.int64()) if pc.all(are_whole).as_py() else numbers
    if kinds in ({bool}, {datetime.date}):
        return pa.array(filled)
    texts = pa.array(map(_text, filled), pa.string())
    return texts.cast(pa.timestamp("us")) if kinds <= {datetime.date, datetime.datetime} else texts


def _text(cell: object) -> str | None:
    if isinstance(cell, float):  # with an exponent, a number cannot be taken for a thousand and more
        return str(int(cell)) if cell.is_integer() else f"{cell!r}e0" if f"{cell!r}"[-4:-3] == "." else repr(cell)
    return None if cell is None else str(cell)
