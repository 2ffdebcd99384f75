"""What a workbook's XML says and the reading library does not: where cells lie, and which show a percentage."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from xml.etree import ElementTree

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]* )?r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_STYLED_CELL = re.compile(rb'<(?:\w+:)?c (?=(?:[^>]* )?r="([A-Z]{1,3})(\d+))(?:[^>]* )?s="(\d+)"[^>]*(?<!/)>')
_BUILT_IN_PERCENTAGES = {"9", "10"}
_BLOCK_BYTES = 2**22


@dataclass(frozen=True)
class Extent:
    filled: int
    rows: int
    columns: int
    lowest: str  # the address of a cell in the last row
    furthest: str  # and of one in the last column


class Workbook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        targets = {one.get("Id"): one.get("Target", "") for one in self._xml("xl/_rels/workbook.xml.rels")}
        self._parts = {
            sheet.get("name"): str(PurePosixPath("/xl") / targets[value]).lstrip("/")
            for sheet in self._xml("xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }

    def extent(self, sheet: str) -> Extent:
        filled, lowest, furthest = 0, (b"A", b"1"), (b"A", b"1")
        for block in self._blocks(sheet):
            if cells := _FILLED_CELL.findall(block):
                filled += len(cells)
                lowest = max(lowest, cells[0], cells[-1], key=lambda cell: int(cell[1]))
                furthest = max(furthest, *dict(cells).items(), key=lambda cell: _place(cell[0]))
        addresses = (b"".join(cell).decode() for cell in (lowest, furthest))
        return Extent(filled, int(lowest[1]), _place(furthest[0]) + 1, *addresses)

    def percentage_cells(self, sheet: str) -> dict[int, list[int]]:
        """For each column, the rows whose cell is formatted as a percentage. Both count from 0."""
        if "xl/styles.xml" not in self._archive.namelist():
            return {}
        styles = self._xml("xl/styles.xml")
        formats = _BUILT_IN_PERCENTAGES | {
            one.get("numFmtId")
            for one in styles.iterfind("{*}numFmts/{*}numFmt")
            if "%" in re.sub(r'"[^"]*"|\\.', "", one.get("formatCode", ""))  # in quotes, it multiplies nothing
        }
        shown = {
            place for place, one in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if one.get("numFmtId") in formats
        }
        rows: dict[bytes, list[int]] = {}
        for block in self._blocks(sheet) if shown else ():
            for letters, row, style in _STYLED_CELL.findall(block):
                if int(style) in shown:
                    rows.setdefault(letters, []).append(int(row) - 1)
        return {_place(letters): found for letters, found in rows.items()}

    def _xml(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(part))

    def _blocks(self, sheet: str) -> Iterator[bytes]:
        """None of them ends inside a tag."""
        with self._archive.open(self._parts[sheet]) as part:
            rest = b""
            while block := part.read(_BLOCK_BYTES):
                whole, bracket, rest = (rest + block).rpartition(b">")
                yield whole + bracket


def _place(letters: bytes) -> int:
    """From 0, for column A."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
