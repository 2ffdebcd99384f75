"""The one table of how far columns overlap. Selection, screening and the reason groups of `init` all read it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from creditglm.arrays import Floats

MOST_ROWS = 5_000  # they give a high correlation to within about 0.01


def overlap_table(columns: Sequence[Floats], also_beside_the_others: bool = False) -> Floats:
    """Return the size of the rank correlation of each two columns, with zeros on the diagonal.

    A blank ranks in the middle. With `also_beside_the_others`, the table has the partial correlation where that is
    larger, which finds a ratio beside its parts.
    """
    ranks = pd.DataFrame(np.transpose(columns)).rank(pct=True)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy().T
    sizes = np.linalg.norm(centred, axis=1, keepdims=True)
    scaled = np.divide(centred, sizes, out=np.zeros(centred.shape), where=sizes > 1e-9)
    correlations = scaled @ scaled.T
    table = np.abs(correlations)
    if also_beside_the_others:
        precision = np.linalg.inv(correlations + 1e-3 * np.eye(len(table)))  # columns may repeat each other exactly
        table = np.maximum(table, np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())))
    np.fill_diagonal(table, 0)
    return table.clip(max=1)
