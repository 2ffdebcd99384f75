"""Numbers as spreadsheets and people write them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.arrays import Floats, Mask
from creditglm.data.tables.text import blank_spellings
from creditglm.study.options import ReadOptions

Decimal = Literal[".", ","]
_CURRENCY = r"(?:US|R|A|C)?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł"
_WRITTEN = (
    rf"^(?P<open>[(+-]?) ?(?P<before>{_CURRENCY})? ?(?P<sign>[+-]?)"
    r"(?P<digits>[.,]?\d[\d.,' ]*?)(?P<exponent>[eE][+-]?\d+)?"
    rf" ?(?:(?P<after>%|{_CURRENCY})| (?P<word>\pL+))?(?P<close>[)-]?)$"
)
_FIRST_ROWS = 100
_LEAST_VALUES_WITH_A_WORD = 20  # "36 months" and "60 months" are labels; a hundred such values are numbers


def plain_numbers(texts: pa.ChunkedArray, reading: ReadOptions) -> tuple[Floats, Decimal | None] | None:
    """The quick way for numbers as a program writes them: their values and evident decimal mark, or None."""
    if pa.types.is_dictionary(texts.type) or reading.decimal == ",":
        return None
    try:
        for part in (texts[:_FIRST_ROWS], texts):  # the first rows rule most other columns out
            blank = pc.is_in(part, blank_spellings(reading).cast(part.type))
            filled = pc.if_else(blank, None, part) if pc.any(blank).as_py() else part
            numbers = filled.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    length, points = pc.binary_length(filled), pc.find_substring(filled, ".")
    padded = pc.and_(pc.starts_with(filled, "0"), pc.greater(length, 1))
    like_codes = pc.and_(pc.ascii_is_decimal(filled), pc.or_(padded, pc.greater(length, 15)))
    if pc.any(like_codes).as_py() or not pc.all(pc.is_finite(numbers)).as_py():
        return None
    has_point = pc.greater_equal(points, 0)
    if not pc.any(has_point).as_py():
        return numbers.to_numpy(), None
    no_thousands = pc.and_(has_point, pc.not_equal(pc.subtract(length, points), 4))
    return (numbers.to_numpy(), ".") if pc.any(no_thousands).as_py() else None


def _fit(digits: pd.Series, exponents: pd.Series, decimal: str) -> pd.Series:
    group = "," if decimal == "." else "."
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else ""
    thousands = "|".join(rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+" for mark in (group, "' "))
    grouped = digits.str.fullmatch(rf"({thousands}{lakhs})([{decimal}]\d*)?") & (exponents == "")
    return digits.str.fullmatch(rf"\d*([{decimal}]\d*)?") | grouped


@dataclass(frozen=True)
class WrittenNumbers:
    """A column's distinct texts, taken apart."""

    digits: pd.Series
    exponents: pd.Series
    negative: Mask
    units: pd.Series
    fits: dict[Decimal, Mask]  # which are numbers under each decimal mark
    infinities: Floats  # Inf or -Inf where the text says so, as R writes it; elsewhere 0

    @classmethod
    def of(cls, texts: pa.Array, known_unit: str = "") -> WrittenNumbers:
        plain = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKC"), "[\u2212\u2013]", "-")
        found = pc.extract_regex(pc.replace_substring(plain, "\u2019", "'"), _WRITTEN)
        parts = pa.table(found.flatten(), [field.name for field in found.type]).to_pandas().fillna("")
        words = parts["word"].unique()
        is_unit = len(words) == 1 and len(parts) > _LEAST_VALUES_WITH_A_WORD
        whole = (parts["digits"] != "") & ((parts["open"] == "(") == (parts["close"] == ")"))
        whole &= parts["word"].isin(["", known_unit]) | is_unit
        says_inf = pc.match_substring_regex(plain, r"(?i)^[+-]?inf(inity)?$").to_numpy(zero_copy_only=False)
        is_negative = pc.starts_with(plain, "-").to_numpy(zero_copy_only=False)
        return cls(
            infinities=np.where(says_inf, np.where(is_negative, -np.inf, np.inf), 0.0),
            digits=parts["digits"],
            exponents=parts["exponent"],
            negative=(parts["open"].isin(["(", "-"]) | (parts["sign"] == "-") | (parts["close"] == "-")).to_numpy(),
            units=parts["before"] + parts["after"] + parts["word"],
            fits={mark: (whole & _fit(parts["digits"], parts["exponent"], mark)).to_numpy() for mark in (".", ",")},
        )

    @property
    def readable(self) -> Mask:
        return self.fits["."] | self.fits[","] | (self.infinities != 0)

    @property
    def ambiguous(self) -> Mask:
        """Such as 1,234."""
        return self.fits["."] & self.fits[","] & self.digits.str.contains("[.,]").to_numpy()

    @property
    def look_like_codes(self) -> bool:
        """A leading zero, or more digits than a float keeps."""
        return bool((self.readable & self.digits.str.fullmatch(r"0\d+|\d{16,}") & (self.exponents == "")).any())

    def evident_decimal(self) -> Decimal | None:
        points, commas = (np.count_nonzero(fits) for fits in self.fits.values())
        return None if points == commas else "." if points > commas else ","

    def values(self, decimal: Decimal) -> Floats:
        """Infinite where the text is no number, as `labels.to_numbers` has it."""
        fits = self.fits[decimal]
        bare = self.digits[fits].str.replace(rf"[^\d{decimal}]", "", regex=True).str.replace(",", ".")
        values = np.full(len(fits), np.inf)
        values[fits] = pc.cast(pa.array(bare + self.exponents[fits]), pa.float64()).to_numpy(zero_copy_only=False)
        return np.where(self.infinities != 0, self.infinities, np.where(self.negative & fits, -values, values))
