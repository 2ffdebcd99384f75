"""A gate passes only on evidence."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from statsmodels.stats.proportion import confint_proportions_2indep

import creditglm
from creditglm.metrics.calibration import Calibration
from creditglm.metrics.fairness import TOTALS, fairness_table
from creditglm.metrics.normal import Estimated
from creditglm.registry.gates import Calibrated
from support import cli, store_of, write_study


def impact(approved, rows, other_approved, other_rows):
    totals = pd.DataFrame(0.0, ["group", "reference"], TOTALS)
    totals[["rows", "applicants", "approved"]] = [[rows, rows, approved], [other_rows, other_rows, other_approved]]
    return fairness_table(totals).dropna(subset="impact_p").iloc[0]


@pytest.mark.parametrize("seed", range(20))
def test_the_impact_ratio_has_koopmans_interval_and_pearsons_test(seed):
    rng = np.random.default_rng(seed)
    rows, other_rows = rng.integers(30, 3000, 2)
    counts = int(rows * rng.uniform(0.05, 0.6)), rows, int(other_rows * rng.uniform(0.65, 0.95)), other_rows
    found = impact(*counts)
    expected = confint_proportions_2indep(*counts, compare="ratio", method="score", correction=False)
    assert (found.impact_lower, found.impact_upper) == pytest.approx(expected, rel=1e-6)
    table = [[counts[0], rows - counts[0]], [counts[2], other_rows - counts[2]]]
    assert found.impact_p == pytest.approx(chi2_contingency(table, correction=False).pvalue, rel=1e-6, abs=1e-300)


@pytest.mark.parametrize(
    "counts", [(0, 30, 150, 170), (0, 40, 200, 200), (1, 30, 30, 30), (30, 30, 50, 50), (0, 30, 1, 900)]
)
def test_the_interval_holds_its_estimate_at_the_extremes(counts):
    found = impact(*counts)
    assert found.impact_lower <= found.impact_ratio < found.impact_upper
    assert (found.impact_p < 0.05) == (found.impact_upper < 1)


def test_a_model_that_declines_a_whole_group_fails_the_gate_and_raises_an_alert(tmp_path):
    def loans(seed):
        rng = np.random.default_rng(seed)
        group = rng.choice(list("ABCDEF"), 3000, p=[0.19] * 5 + [0.05])
        score = np.where(group == "F", rng.normal(540, 10, 3000), rng.normal(680, 40, 3000)).round()
        return pd.DataFrame({"group": group, "score": score, "default": rng.logistic(size=3000) < 11.6 - 0.02 * score})

    keys = {"prohibited": ["group"], "gates": {"min_impact_ratio": 0.8}, "formulas": {"f": "default ~ score"}}
    study = write_study(tmp_path, loans(1).astype({"default": int}), **keys)
    [gate] = [one for one in creditglm.run(study).gates if one.name == "impact_ratio"]
    assert (gate.verdict, gate.figure[:26]) == ("FAILED", 'group "F" at 0.00 (0.00 to')
    loans(2).drop(columns="default").to_csv(tmp_path / "new.csv", index=False)
    found = json.loads(cli("monitor", study, tmp_path / "new.csv", "--version", 1, "--json", code=1))
    assert "group = F: impact ratio is 0.00, below 0.80" in found["alerts"]


@pytest.mark.parametrize(
    ("odds", "error", "slope", "bad_loans", "verdict"),
    [
        (1.30, 0.09, 1.0, 300, "FAILED"),  # from 1.09 to 1.55
        (1 / 1.30, 0.09, 1.0, 300, "FAILED"),
        (1.30, 0.20, 1.0, 300, "not assessed"),
        (1.10, 0.01, 1.0, 300, "passed"),  # beyond chance, but not material
        (1.00, 0.09, 0.7, 300, "FAILED"),
        (1.00, 0.50, 1.0, 4, "not assessed"),
    ],
)
def test_calibration_fails_on_a_miss_that_is_material_and_beyond_chance(odds, error, slope, bad_loans, verdict):
    found = Calibration(Estimated(math.log(odds), error), Estimated(slope, error), 0.0, 0.0, 1.0)
    assert Calibrated(found, 1.25, False, bad_loans).result().verdict == verdict


def test_a_gate_with_nothing_to_check_is_not_assessed_and_does_not_block(tmp_path):
    said = cli("run", study := write_study(tmp_path), "--by", "modeller")
    assert all(f"{name} not assessed: " in said for name in ("prohibited_columns", "champion", "outcomes"))
    assert store_of(study).client.get_model_version("book", "1").tags["gate.champion"].startswith("not assessed")
    cli("approve", study, 1, "--by", "validator", "--reason", "reviewed")
    cli("report", study, "-o", tmp_path / "report.html")
    assert "Fair lending was not assessed" in (tmp_path / "report.html").read_text()
