"""Names for the array types that the statistics pass around."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Keys = NDArray[np.uint64]  # hashes, by which rows are grouped or drawn


def are_finite(numbers: Floats) -> bool:
    """NumPy takes twenty times as long over a single one."""
    return math.isfinite(numbers[0]) if len(numbers) == 1 else bool(np.isfinite(numbers).all())


def are_whole(weights: Floats | None) -> bool:
    """Return whether there are weights and all are whole numbers. Only such weights can be counts."""
    return weights is not None and bool((weights == np.round(weights)).all())
