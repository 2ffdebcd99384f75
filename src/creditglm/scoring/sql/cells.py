"""Read a cell as a number or a label, whatever type its column has in the database.

Everything goes through the cell's text, which is the one type that every other can be cast to. So a word gives NULL
and not an error, and a 32-bit 0.3 is 0.3. Only REPLACE and LIKE take text apart, since SQLite has no patterns.
"""

import string
from functools import reduce
from itertools import product

from creditglm.data.labels import BLANK, TRUTHS
from creditglm.features.fingerprints import ALPHABET, FACTORS
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.text import LARGEST, case, double, literal, quoted, total

_SPACES = "\t\n\r\xa0"
_NUMBERS_WITHOUT_DIGITS = ["".join(parts) for parts in product(["", "-", "+"], ["", "."], ["", "e", "e-", "e+"])]
_INFINITIES = {sign + word: LARGEST * int(sign + "1") for sign in ("", "+", "-") for word in ("inf", "infinity")}


def source(name: str) -> str:
    return f"a.{quoted(name)}"  # SQLite would take an unknown bare name for a string


def number_in(name: str, steps: Steps, truths: bool) -> tuple[str, str]:
    """The values that hold the cell's number, which is NULL for a word, and 1 if the cell is empty."""
    lowered = f"LOWER({exact_text(name, 'VARCHAR')})"
    text, marks = steps.define(lowered), steps.define(_without_digits(lowered))
    first_mark, first = f"SUBSTR({marks}, 1, 1)", f"SUBSTR({text}, 1, 1)"
    is_a_number = (
        f"{marks} IN ({', '.join(map(literal, _NUMBERS_WITHOUT_DIGITS))}) AND {marks} <> {text}\n"
        f"        AND ({first_mark} NOT IN ('-', '+') OR {first_mark} = {first})\n"
        f"        AND {first} <> 'e' AND SUBSTR({text}, LENGTH({text}), 1) NOT IN ('e', '-', '+')"
    )
    words, number = dict(_INFINITIES), double(text)
    if truths:  # PostgreSQL would not even plan a cast of a boolean to a number
        words |= {word: float(meaning == "yes") for word, meaning in TRUTHS.items()}
    else:  # SQLite's text has only 15 digits, so the cell itself is used unless it is a 32-bit number
        exact = double(steps.define(source(name)))
        number = case([(f"ABS({number} - {exact}) * 1e13 > ABS({exact})", number)], exact)
    of_a_word = case(((literal(word), literal(value)) for word, value in words.items()), of=text)
    empty = case([(f"{text} IN ('', 'nan')", 1)], 0)
    return steps.define(double(case([(is_a_number, number)], of_a_word))), steps.define(empty)


def exact_text(name: str, kind: str = "TEXT") -> str:
    """With plain spaces, none of them at its ends; and empty for NULL. A translation knows numbers by VARCHAR."""
    text = reduce(
        lambda inner, space: f"REPLACE({inner}, {literal(space)}, ' ')", _SPACES, f"CAST({source(name)} AS {kind})"
    )
    return f"COALESCE(TRIM({text}), '')"


def folded_text(name: str, steps: Steps, unpads: bool) -> str:
    """An expression for the cell as `labels.folded` and `labels.unpadded` leave it."""
    spaced = reduce(lambda inner, _: f"REPLACE({inner}, '  ', ' ')", range(3), exact_text(name))
    text = steps.define(f"LOWER({spaced})")
    branches = [(f"{text} LIKE '_%.'", f"SUBSTR({text}, 1, LENGTH({text}) - 1)")]
    if unpads:
        is_a_decimal = f"{text} LIKE '_%._%' AND {_without_digits(text)} IN ('.', '-.')"
        branches.append((is_a_decimal, f"RTRIM(RTRIM({text}, '0'), '.')"))
    return case(branches, text)


def fingerprint(text: str, steps: Steps) -> str:
    """Return an expression for `fingerprints.fingerprint_of_text`, given a value that holds the folded text.

    No function gives a character's code in all three databases. So it is counted in a text that has it so many times.
    """
    tally = "".join(character * code for code, character in enumerate(ALPHABET, start=1))
    named = steps.define(literal(tally))
    codes = (
        f"({len(tally)} - LENGTH(REPLACE({named}, SUBSTR({text}, {place + 1}, 1), '')))"
        for place in range(len(FACTORS))
    )
    return total([f"{factor} * {code}" for factor, code in zip(FACTORS, codes, strict=True)])


def shown_text(name: str, steps: Steps) -> str:
    """The cell as `labels.label_of` spells it."""
    text = steps.define(exact_text(name))
    trimmed = f"RTRIM({text}, '0')"
    is_whole = f"{text} LIKE '_%.%0' AND {trimmed} LIKE '%.' AND {_without_digits(text)} IN ('.', '-.')"
    branches = [
        (f"{text} = ''", literal(BLANK)),
        (f"LOWER({text}) IN ('true', 'false')", f"UPPER({text})"),
        (is_whole, f"RTRIM({trimmed}, '.')"),
    ]
    return steps.define(case(branches, text))


def _without_digits(text: str) -> str:
    return reduce(lambda inner, digit: f"REPLACE({inner}, '{digit}', '')", string.digits, text)
