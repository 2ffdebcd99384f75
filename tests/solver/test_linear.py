"""The short way for a factor with very many levels gives what NumPy does."""

import numpy as np
import pytest

from creditglm.solver.linear import WithManyLevels, factorised


@pytest.mark.parametrize("seed", range(5))
def test_many_levels(seed):
    rng = np.random.default_rng(seed)
    levels, few = np.eye(260)[np.arange(3000) % 260][:, 1:], np.eye(4)[rng.integers(0, 4, 3000)][:, 1:]
    matrix = np.hstack([np.ones((3000, 1)), rng.normal(size=(3000, seed)), levels, few])
    information, score = matrix.T @ (matrix * rng.random((3000, 1))), rng.normal(size=matrix.shape[1])
    found, inverse = factorised(information), np.linalg.inv(information)
    assert isinstance(found, WithManyLevels)
    np.testing.assert_allclose(found.solve(score), inverse @ score, atol=1e-9)
    np.testing.assert_allclose(found.inverse(), inverse, atol=1e-10)
    np.testing.assert_allclose(found.inverse_root() @ found.inverse_root().T, inverse, atol=1e-10)
    assert found.log_determinant() == pytest.approx(np.linalg.slogdet(information)[1], rel=1e-12)
    information[0, 0] *= 0.9
    assert factorised(information) is None
