"""Find the row of column names among titles, export notes and group headings."""

from collections.abc import Sequence

from creditglm.data.tables.raw import MOST_COLUMNS, refuse_above
from creditglm.errors import DataError
from creditglm.names import looks_like_a_value

ROWS_SEARCHED = 60


def header_place(rows: Sequence[Sequence[str]], name: str) -> int:
    """The first of the fullest rows, unless one that is nearly as full has no numbers in it."""
    filled = [[cell for cell in map(str.strip, row) if cell] for row in rows]
    if not any(filled):
        raise DataError(f"{name} is empty. Export it again.")
    sizes = [len(cells) for cells in filled]
    refuse_above(MOST_COLUMNS, max(sizes), "columns", name)
    fullest = sizes.index(max(sizes))
    wordy = [
        place
        for place, cells in enumerate(filled[: fullest + 1])
        if len(cells) > 0.6 * max(sizes) and sum(map(looks_like_a_value, cells)) <= len(cells) // 5
    ]
    return max(wordy, key=sizes.__getitem__, default=fullest)


def column_names(header: Sequence[str], name: str) -> list[str]:
    """Trimmed names. A column with none gets "", which the reader leaves out."""
    names = [" ".join(cell.split()) for cell in header]
    seen = set()
    for column in filter(None, names):
        if column in seen:
            raise DataError(
                f'{name} has two columns named "{column}", or no header row. Give each column its own name.'
            )
        seen.add(column)
    return names
