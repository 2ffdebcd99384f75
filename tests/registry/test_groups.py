"""A model that misjudges a group of loans cannot pass."""

import re

import numpy as np
import pandas as pd
from scipy import special

import creditglm
from creditglm.data.labels import to_factor
from creditglm.features.columns import Column
from creditglm.metrics.groups import Cells, worst_group
from creditglm.metrics.scored import Scored
from support import book, read, write_study


def test_the_gate_names_the_group_with_its_rows_and_both_rates(tmp_path):
    loans = book(6000)
    loans.loc[loans["age"].between(40, 42), "default"] = 1
    gates = creditglm.run(write_study(tmp_path, loans, formulas={"a": "default ~ rate + age + grade"})).gates
    [failed] = [gate for gate in gates if not gate.passed]
    rows = loans["age"].between(40, 42).sum()
    group = f"of the {rows} held-out rows where age is above 39 and at most 42"
    assert re.fullmatch(rf"{group}, 100.0% defaulted, and their mean PD is 3\d\.\d%", failed.figure)


def test_a_straight_line_through_the_codes_of_give_me_some_credit_fails(tmp_path):
    loans, target = read("give_me_some_credit.csv"), {"column": "SeriousDlqin2yrs", "event": 1}
    result = creditglm.run(write_study(tmp_path, loans, target=target, formulas={"a": "SeriousDlqin2yrs ~ ."}))
    assert "groups" in result.failed_gates


def test_correct_models_seldom_fail():
    failures = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        rows = rng.choice([300, 3000])
        x, level = rng.lognormal(size=rows), rng.integers(0, 30, rows)
        pds = special.expit(-2.5 + np.log(x) + level / 20)
        columns = {"x": Cells.of(Column(x, None)), "level": Cells.of(Column(to_factor(pd.Series(level)), None))}
        failures += bool(worst_group(Scored(pds, rng.random(rows) < pds, rng.choice([1.0, 5.0], rows)), columns))
    assert failures < 2


def test_a_leak_a_reversed_column_and_a_better_benchmark_are_points_to_weigh(tmp_path):
    rng, loans = np.random.default_rng(0), book(4000)
    loans["fees"] = loans["default"] * 3.2 + rng.normal(size=4000)
    leaking = creditglm.run(write_study(tmp_path / "a", loans, formulas={"a": "default ~ rate + fees"}))
    assert "rare without a leak. Check when these are known: fees" in " ".join(leaking.caveats)

    loans["twin"] = loans["rate"] + rng.normal(0, 2, 4000)
    loans["default"] = (
        rng.logistic(size=4000) < 0.6 * loans["rate"] - 0.3 * loans["twin"] - 5 + 3 * (abs(loans["age"] - 44) < 6)
    ).astype(int)
    study = write_study(tmp_path / "b", loans, formulas={"a": "default ~ rate + twin + age"}, benchmark=True)
    caveats = " ".join(creditglm.run(study).caveats)
    assert "twin moves the PD against its own default rates" in caveats
    assert "significantly better" in caveats
