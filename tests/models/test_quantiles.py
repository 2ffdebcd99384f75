"""The residuals' quartiles are exact, though a sample shows where to look for them."""

import numpy as np
import pytest

from creditglm.sampling import exact_quantiles, sampled_rows

SHARES = (0, 0.25, 0.5, 0.75, 1)


@pytest.mark.parametrize("rows", [1, 2, 3, 10, 101, 1000, 10_001, 200_000])
def test_they_are_numpys_whatever_the_values_and_their_order(rows):
    drawn = np.random.default_rng(rows).normal(size=rows)
    misleading = drawn.copy()
    misleading[sampled_rows(rows, 10_000)] += 9
    for values in (drawn, np.sort(drawn), drawn.round(1), np.sign(drawn), np.ones(rows), misleading, -misleading):
        np.testing.assert_allclose(exact_quantiles(values, SHARES), np.quantile(values, SHARES), rtol=0, atol=1e-14)
