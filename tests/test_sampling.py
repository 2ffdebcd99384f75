"""The sampler follows no pattern of the rows."""

import numpy as np
import pytest

import creditglm
import invented
from creditglm.sampling import keys_of_contents, sampled_by_key, sampled_rows


@pytest.mark.parametrize("months", [2, 12, 24, 60])
def test_a_sample_of_a_panel_has_every_month_in_its_share(months):
    rows = sampled_rows(12_000 * months, 12_000)
    assert len(np.unique(rows)) == 12_000
    np.testing.assert_allclose(np.bincount(rows % months), 12_000 / months, rtol=0.25)


def test_the_stored_percentiles_of_a_panel_are_those_of_the_whole_column():
    loans = invented.months_on_book()
    stored = creditglm.glm("bad ~ month", loans).record.encoding.columns["month"].scale.percentiles
    whole = loans["month"].quantile([0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99])
    np.testing.assert_allclose(stored, whole, atol=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_by_contents_has_the_same_rows_in_any_order(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 4, (2, 5000))  # so that most rows are equal to others
    counts = []
    for columns in (table, rng.permutation(table, axis=1)):
        drawn = columns[:, sampled_by_key(keys_of_contents(columns), 1600)]
        counts.append(np.bincount(4 * drawn[0] + drawn[1]))
    np.testing.assert_array_equal(*counts)
    np.testing.assert_allclose(counts[0], 100, rtol=0.35)
