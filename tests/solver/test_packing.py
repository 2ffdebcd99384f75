"""A packed design, times its expansion, is the design."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from creditglm import glm
from creditglm.solver import problem
from creditglm.solver.packing import packed
from support import book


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


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_a_packed_fit_equals_statsmodels(monkeypatch, link):
    monkeypatch.setattr(problem, "_ROWS_WORTH_PACKING", 0)
    loans, formula = book(3000), "default ~ grade + rate + home + age"
    ours = glm(formula, loans, link=link)
    family = sm.families.Binomial(sm.families.links.Logit() if link == "logit" else sm.families.links.CLogLog())
    theirs = sm.GLM.from_formula(formula, loans, family=family).fit(tol=1e-13)
    names = theirs.params.index.str.replace(r"\[T\.|\]", "", regex=True).str.replace("Intercept", "(Intercept)")
    np.testing.assert_allclose(ours.params[names], theirs.params, rtol=1e-6)
    np.testing.assert_allclose(ours.bse[names], theirs.bse, rtol=1e-6)
