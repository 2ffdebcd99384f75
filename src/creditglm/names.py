"""Match the names that people type to a table's headers."""

import re
from collections.abc import Iterable

from creditglm.errors import DataError, listing, suggestion

_RESERVED = frozenset(
    {"if", "else", "repeat", "while", "function", "for", "next", "break", "in"}
    | {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"}
)


def r_name(header: str) -> str:
    """The name that R's read.csv gives a column."""
    name = re.sub(r"[^\w.]", ".", header)
    if not re.match(r"[^\W\d_]|\.(?!\d)", header):
        name = "X" + name
    return name + "." if name in _RESERVED else name


def squeezed(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def looks_like_a_value(cell: str) -> bool:
    """A number or a date, which a column's name seldom is."""
    return bool(re.fullmatch(r"\W*\d[\d\W]*", cell))


class Headers:
    def __init__(self, headers: Iterable[str]) -> None:
        self.all = list(headers)
        self._exact = set(self.all)

    def find(self, name: str) -> str | None:
        """The one header that `name` stands for: as typed, as R spells it, or else loosely."""
        if name in self._exact:
            return name
        for spell in (r_name, squeezed):
            wanted = name if spell is r_name else squeezed(name)
            fits = [header for header in self.all if spell(header) == wanted]
            if len(fits) > 1:
                quoted = listing(f'"{header}"' for header in fits)
                raise DataError(f'"{name}" fits several columns: {quoted}. Write one exactly.')
            if fits:
                return fits[0]
        return None

    def require(self, name: str, place: str = "the table") -> str:
        header = self.find(name)
        if header is None:
            raise DataError(f'There is no column "{name}" in {place}. {self.hint(name)}')
        return header

    def hint(self, name: str) -> str:
        """Where the header row is missing, these are a borrower's values, and no message may list them."""
        if any(map(looks_like_a_value, self.all)):
            return suggestion(name, self.all, "Check that the first row holds the names of the columns.")
        return suggestion(name, self.all)
