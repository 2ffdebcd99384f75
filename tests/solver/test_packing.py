"""A packed design, times its expansion, is the design."""

import numpy as np
import pandas as pd
import pytest

from creditglm import glm
from creditglm.solver.packing import packed


@pytest.mark.parametrize("seed", range(10))
def test_packing_changes_no_entry(seed):
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame({f"f{place}": rng.integers(0, rng.integers(2, 9), 500).astype(str) for place in range(5)})
    loans = loans.assign(same="a", x=rng.normal(size=500), bad=rng.random(500) < 0.4)
    model = glm("bad ~ " + ("f0 + x + f1 + f2 + same + f3" if seed % 2 else "0 + f0 + f1 + x + f3 + f4"), loans)
    design = model.spec.sample.problem(model.spec.layout).design
    found = packed(design)
    assert len(found.design.cells) < len(design.cells)
    np.testing.assert_array_equal((found.design.to_sparse() @ found.expansion).toarray(), design.to_sparse().toarray())
