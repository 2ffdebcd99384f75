"""The one sampler. Every subsample is drawn by a seeded hash, so it repeats exactly and follows no pattern of rows.

Taking every n-th row would fail on a panel: with 24 rows for each loan, every 12th row has only two of the months.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers, Keys, Mask

SAMPLE_ROWS = 200_000  # enough to show a distribution
_GUIDING_ROWS = 10_000
_NEAR = 0.02  # as a share of the rows: four standard errors of their median
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # an odd multiplier that spreads the bits, as in Fibonacci hashing


def random_fractions(keys: np.ndarray, seed: int) -> Floats:
    """Return a number from 0 to 1 for each key. It depends on the key and the seed alone, and not on other rows."""
    salt = pd.util.hash_array(np.array([seed + 1], dtype=np.uint64))
    return pd.util.hash_array(keys.astype(np.uint64, copy=False) ^ salt) / 2.0**64


def sampled_rows(rows: int, most: int = SAMPLE_ROWS) -> Integers:
    """Return the positions of at most so many rows, in order: one at random from each of as many equal stretches."""
    if rows <= most:
        return np.arange(rows)
    bounds = np.arange(most + 1) * rows // most
    return bounds[:-1] + (random_fractions(np.arange(most), seed=0) * np.diff(bounds)).astype(np.intp)


def sampled_by_key(keys: Keys, most: int) -> Integers:
    """Return the positions of about so many rows, whatever their order. Rows with one key are in or out together."""
    if len(keys) <= most:
        return np.arange(len(keys))
    fractions = random_fractions(keys, seed=0)
    return np.flatnonzero(fractions <= np.partition(fractions, most - 1)[most - 1])


def keeping_the_rarer(event: Mask, keys: Keys, most: int) -> Integers:
    """Return the positions of about so many rows, in order. The rarer outcome has up to half of them."""
    rarer, commoner = sorted([np.flatnonzero(event), np.flatnonzero(~event)], key=len)
    rarer = rarer[sampled_by_key(keys[rarer], most // 2)]
    commoner = commoner[sampled_by_key(keys[commoner], max(most - len(rarer), most // 2))]
    return np.sort(np.append(rarer, commoner))


def keys_of_contents(columns: Iterable[np.ndarray]) -> Keys:
    """Return a key for each row that follows from its values and not from its place. Equal rows are numbered apart."""
    keys = np.zeros(1, dtype=np.uint64)
    for column in columns:
        keys = (keys ^ column.astype(np.float64, copy=False).view(np.uint64)) * _MIXER
        keys ^= keys >> np.uint64(32)
    return keys + pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy(np.uint64)


def quantile_edges(values: Floats, bins: int) -> Floats:
    """Return the upper edges of all but the last of some bins of about equal size. Ties can make fewer bins."""
    ordered = np.sort(values[sampled_rows(len(values))])
    if not len(ordered):
        return ordered
    edges = np.unique(ordered[(len(ordered) - 1) * np.arange(1, bins) // bins])
    return edges[edges < ordered[-1]]


def exact_quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """As np.quantile, but a sample tells roughly where each lies, and only the values near there are put in order."""
    sample, found = np.sort(values[sampled_rows(len(values), _GUIDING_ROWS)]), []
    for share in shares:
        low, high = sample.take([int((share + side) * len(sample)) for side in (-_NEAR, _NEAR)], mode="clip")
        below, fraction = divmod(share * (len(values) - 1), 1)
        near, place = values[(values >= low) & (values <= high)], int(below - np.count_nonzero(values < low))
        if not 0 <= place < len(near) - 1:  # the rows are few, or their order misled the sample
            near, place = values.copy(), int(below)
        near.partition(place)
        found.append(near[place] + fraction * (near[place + 1 :].min(initial=near[-1]) - near[place]))
    return found
