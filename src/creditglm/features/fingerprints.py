"""Numbers that stand in a model for labels that are too rare to be stored, such as one borrower's own name.

An applicant with such a label must still be told from one with a label that training never saw. SQLite has no hash
function, so a fingerprint uses only what every database can compute. It is no encryption: whoever guesses a label
can confirm the guess.
"""

import string

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.labels import unpadded

ALPHABET = string.digits + string.ascii_lowercase  # a character counts as its place here, from 1; any other as 0
FACTORS = [pow(48_271, place + 2, 999_983) for place in range(40)]  # one for each character; the sum fits 32 bits
MODULUS = 999_983  # a prime
_CODES = {character: place for place, character in enumerate(ALPHABET, start=1)}


def fingerprint_of_text(label: str) -> int:
    """Return the fingerprint of a label, whatever its case and spacing."""
    text = unpadded(" ".join(label.lower().split()))
    return sum(factor * _CODES.get(character, 0) for factor, character in zip(FACTORS, text, strict=False))


def fingerprints_of_numbers(numbers: Floats) -> Floats:
    """Return the fingerprints of numbers that are used as labels. A blank has none."""
    thousandths = np.floor(numbers * 1000 + 0.5)
    return thousandths - MODULUS * np.floor(thousandths / MODULUS)
