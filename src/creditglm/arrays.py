"""Names for the array types that the statistics pass around, and quantiles of such arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """As np.quantile for rising shares; that leaves NumPy's vectorised path, and takes five times as long."""
    rest, skipped, found = values.copy(), 0, []
    for share in shares:
        whole, part = divmod(share * (len(values) - 1), 1)
        rest.partition(place := int(whole) - skipped)
        rest, skipped = rest[place:], int(whole)
        found.append(float(rest[0] * (1 - part) + rest[1:].min() * part if part else rest[0]))
    return found
