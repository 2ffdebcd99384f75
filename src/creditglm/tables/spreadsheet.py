"""xlsx workbooks."""

import io
import zipfile
from functools import partial

import numpy as np
import pyarrow as pa
import python_calamine

from creditglm.errors import DataError, listing, suggestion
from creditglm.labels import match_levels
from creditglm.tables.header import ROWS_SEARCHED, column_names, header_place
from creditglm.tables.raw import MOST_SPREADSHEET_BYTES, RawRows, refuse_above


def read_spreadsheet(content: bytes, name: str, sheet: str | None) -> RawRows:
    try:
        unzipped = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        refuse_above(MOST_SPREADSHEET_BYTES, unzipped, "bytes of cells", name)
        rows = _sheet_rows(python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)), name, sheet)
    except (zipfile.BadZipFile, python_calamine.CalamineError):
        raise DataError(f"{name} is not an xlsx workbook, or has a password. Save it again without one.") from None

    opening = [[_text(cell) or "" for cell in row] for row in rows[:ROWS_SEARCHED]]
    place = header_place(opening, name)
    names = column_names(opening[place], name)
    columns = list(zip(*rows[place + 1 :], strict=True)) or [()] * len(names)
    return RawRows(
        name,
        pa.table([_array(column) for column in columns], names),
        np.arange(place + 1, len(rows)) + 1,
        is_laid_out=True,
    )


def _sheet_rows(workbook: python_calamine.CalamineWorkbook, name: str, wanted: str | None) -> list[list]:
    opened = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        [found] = match_levels([wanted], workbook.sheet_names)
        if found is None:
            raise DataError(f'{name} has no sheet "{wanted}". {suggestion(wanted, workbook.sheet_names)}')
        return opened(found).to_python(skip_empty_area=False, preserve_errors=True)

    visible = python_calamine.SheetVisibleEnum.Visible
    sheets = [opened(one.name) for one in workbook.sheets_metadata if one.visible == visible]
    # A cover or a page of notes is no table.
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets[:1]
    if len(tables) > 1:
        raise DataError(
            f"{name} has tables on several sheets: {listing(sheet.name for sheet in tables)}. "
            "Name one, with data.sheet in the study or with --sheet."
        )
    return tables[0].to_python(skip_empty_area=False, preserve_errors=True) if tables else []


def _array(cells: tuple[object, ...]) -> pa.Array:
    filled = [None if cell == "" else cell for cell in cells]
    if set(map(type, filled)) <= {float, int, type(None)}:
        return pa.array(filled, pa.float64())
    return pa.array(map(_text, filled), pa.string())


def _text(cell: object) -> str | None:
    if isinstance(cell, float):  # with an exponent, a number cannot be taken for a thousand and more
        return str(int(cell)) if cell.is_integer() else f"{cell!r}e0" if f"{cell!r}"[-4:-3] == "." else repr(cell)
    return None if cell is None else str(cell)
