"""Variance inflation."""

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.features.layout import Layout


def variance_inflation(layout: Layout, estimated: Mask, covariance_root: Floats) -> pd.DataFrame:
    """Fox and Monette's GVIF, from the covariance of the estimates, as in R's car::vif."""
    used = estimated & (np.arange(layout.width) >= layout.intercept)
    root = covariance_root[np.ix_(used, used)]  # triangular, so the intercept's line can just go
    inverse = np.linalg.inv(root)
    places = np.cumsum(used) - 1

    factors = {}
    for term, span in layout.placed_terms:
        own = places[span][used[span]]
        if len(own):  # the determinant of the term's block in the covariance, times that in its inverse
            triangles = (np.linalg.qr(part, mode="r") for part in (root[own].T, inverse[:, own]))
            log_gvif = 2 * sum(np.log(np.abs(np.diagonal(triangle))).sum() for triangle in triangles)
            factors[term.label] = (np.exp(log_gvif), len(own), np.exp(log_gvif / (2 * len(own))))
    columns = ["gvif", "df", "std_error_inflation"]
    return pd.DataFrame.from_dict(factors, orient="index", columns=columns).rename_axis("term")
