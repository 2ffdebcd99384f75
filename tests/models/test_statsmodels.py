"""statsmodels confirms each fit of a run, and takes a fit over for its diagnostics."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import creditglm
from creditglm import glm
from creditglm.models import confirmation, fitting, in_statsmodels
from creditglm.models.confirmation import confirm
from creditglm.models.fitting import Fitter
from creditglm.models.model import Model
from creditglm.registry.gates import VerifiedFit
from support import LINKS, book, cli, write_study

pytestmark = pytest.mark.filterwarnings("ignore::creditglm.SeparationWarning")
THEIR_LINKS = dict(
    zip(
        LINKS,
        [sm.families.links.Logit, sm.families.links.Probit, sm.families.links.CLogLog, sm.families.links.Cauchy],
        strict=True,
    )
)


def awkward(rows=1500):
    loans = book(rows).assign(twin=lambda frame: 2 * frame["rate"], year=lambda frame: 1990 + frame["age"] / 2)
    return loans.assign(w=np.resize([0.5, 1, 30], rows), pure=(loans.index < 25) & (loans["default"] == 1))


def is_confirmed(model, record=None):
    root = None if model.spec.penalty else model.covariance_root
    return VerifiedFit(confirm(Model(record or model.record), Fitter(model.spec), root), None, True).result().passed


def with_coefficient(model, **fields):
    first, second, *others = model.record.coefficients
    return model.record.model_copy(update={"coefficients": (first, second.model_copy(update=fields), *others)})


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("most_rows", [10_000, 200])
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("rate + twin + grade * age", {}),
        ("rate + year + I(year^2) + I(year^3) + offset(age / 50)", {"weights": "w"}),
        ("rate + pure + grade", {}),
    ],
)
def test_a_sound_fit_is_confirmed_and_a_corrupted_one_is_not(monkeypatch, link, most_rows, terms, options):
    monkeypatch.setattr(confirmation, "_MOST_ROWS", most_rows)
    model = glm(f"default ~ {terms}", awkward(), link=link, **options)
    assert model.record.estimator == ("firth" if "pure" in terms else "ml")
    assert is_confirmed(model)
    estimate, error = model.params["rate"], model.bse["rate"]
    assert not is_confirmed(model, with_coefficient(model, estimate=estimate + error / 10))
    assert not is_confirmed(model, with_coefficient(model, std_error=error * 1.01))


def test_rows_that_statsmodels_would_clip_do_not_fail_a_sound_fit():
    loans = book(2000)
    loans.loc[:5, ["rate", "default"]] = 400, 1
    assert all(is_confirmed(glm("default ~ rate", loans, link=link)) for link in LINKS)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_of_a_penalised_fit_the_deviance_is_confirmed(penalty):
    model = glm("default ~ rate + grade", book(), penalty=penalty)
    assert is_confirmed(model)
    assert not is_confirmed(model, with_coefficient(model, estimate=model.params["rate"] * 1.01))
    with pytest.raises(creditglm.CreditGLMError, match="penalised"):
        model.to_statsmodels()


def test_a_solver_that_returns_a_wrong_coefficient_fails_the_gate(tmp_path, monkeypatch):
    def wrong(*arguments, right=fitting.estimate):
        found = right(*arguments)
        return replace(found, coefficients=found.coefficients * 1.01)

    study = write_study(tmp_path)
    assert "verified_fit passed: statsmodels confirms the fit on 420 rows" in cli("run", study)
    monkeypatch.setattr(fitting, "estimate", wrong)
    assert "verified_fit FAILED: statsmodels contradicts the fit" in cli("run", study)
    assert "--waive verified_fit" in cli("approve", study, 2, "--by", "validator", "--reason", "seen", code=1)


@pytest.mark.parametrize("link", LINKS)
def test_to_statsmodels_equals_its_own_fit(link):
    loans = awkward().set_axis(range(5, 1505))
    model = glm("default ~ grade + rate + twin + offset(age / 50)", loans, link=link, weights="w")
    family = sm.families.Binomial(THEIR_LINKS[link]())
    theirs = smf.glm("default ~ grade + rate", loans, family=family, offset=loans["age"] / 50, var_weights=loans["w"])
    theirs, ours = theirs.fit(tol=1e-13), model.to_statsmodels()
    pd.testing.assert_series_equal(ours.params, model.params.dropna(), check_names=False)
    for name in ("params", "bse", "deviance", "aic", "resid_pearson", "fittedvalues"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4)
    np.testing.assert_allclose(*(one.get_influence(observed=False).cooks_distance[0] for one in (ours, theirs)), 1e-3)
    assert ours.fittedvalues.index.equals(loans.index)
    assert "gradeB" in str(ours.summary())


def borrowers():
    """Each has three loans that are much alike."""
    loans = book(500)
    return pd.concat(
        [loans.assign(borrower=loans.index, rate=loans["rate"] + more) for more in (0, 0.1, 0.2)], ignore_index=True
    )


@pytest.mark.parametrize("cells", [2_000_000, 500])
def test_clustered_errors_equal_those_of_its_own_fit(monkeypatch, cells):
    monkeypatch.setattr(in_statsmodels, "_CELLS_AT_A_TIME", cells)
    loans = borrowers()
    theirs = smf.glm("default ~ grade + rate", loans, family=sm.families.Binomial())
    theirs = theirs.fit(cov_type="cluster", cov_kwds={"groups": loans["borrower"]})
    model = glm("default ~ grade + rate + I(2 * rate)", loans)
    errors = model.clustered_table("borrower")["std_error"]
    np.testing.assert_allclose(errors, [*theirs.bse, np.nan], rtol=1e-6)
    assert errors["rate"] / model.bse["rate"] == pytest.approx(3**0.5, rel=0.1)


def test_with_a_group_show_and_the_report_have_them(tmp_path):
    study = write_study(tmp_path, borrowers(), split={"group": "borrower"}, formulas={"a": "default ~ rate"})
    creditglm.run(study)
    cli("rows", study, "-o", tmp_path / "rows.csv")
    train = pd.read_csv(tmp_path / "rows.csv").query("sample == 'train'")
    theirs = smf.glm("default ~ rate", train, family=sm.families.Binomial())
    error = theirs.fit(cov_type="cluster", cov_kwds={"groups": train["borrower"]}).bse["rate"]
    assert f"{error:.4g}" in cli("show", study).split("Standard errors clustered by borrower")[1]
    cli("report", study, "-o", tmp_path / "report.html")
    assert f"<td>{error:.4g}</td>" in (tmp_path / "report.html").read_text()


def test_links_that_are_fitted_side_by_side_each_get_their_own_fit(monkeypatch):
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 2)  # a round of two links, and one left over
    loans, formula = book(40_000), "default ~ rate + age + grade"
    grid = creditglm.glm_grid({"a": formula}, loans, links=LINKS[:3])
    assert list(grid) == [f"a-{link}" for link in LINKS[:3]]
    for link, model in zip(LINKS, grid.values(), strict=False):
        family = sm.families.Binomial(THEIR_LINKS[link]())
        theirs = smf.glm(formula, loans, family=family).fit(tol=1e-11, tol_criterion="params")
        ours = model.params.sort_values()
        assert (abs(ours - np.sort(theirs.params)) < 1e-6 * model.bse[ours.index]).all()
        np.testing.assert_allclose(np.sort(model.bse), np.sort(theirs.bse), rtol=1e-6)

    loans["pure"] = (loans.index < 200) & (loans["default"] == 1)
    with pytest.warns(creditglm.SeparationWarning, match="pure") as caught:
        creditglm.glm_grid({"a": "default ~ rate + pure"}, loans, links=LINKS[:2])
    assert [one.filename for one in caught] == [__file__, __file__]
