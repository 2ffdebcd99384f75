"""Whatever the readers are given ends in a result or in our own error, within bounds of time and memory."""

import copy
import json
import os
import random
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import pytest
from ruamel.yaml import YAML

import creditglm
from creditglm.features.functions import FUNCTIONS, TERMS
from creditglm.scoring.sql.query import model_sql
from creditglm.study.loading import load_study
from creditglm.training.preparation import check_formulas
from support import DATA, book

STORED = DATA / "release_0_2"
CASES = int(os.environ.get("CREDITGLM_FUZZ_CASES", "800"))
ATOMS = [
    "age",
    "rate",
    "grade",
    "home",
    ".",
    "0",
    "1",
    "2",
    "-3",
    "1e308",
    "Inf",
    "TRUE",
    '"A"',
    "c(20, 40)",
    "`",
    "default",
]
MODERATE_ATOMS = [atom for atom in ATOMS if atom not in ("1e308", "Inf")]
KEYWORDS = ["df", "knots", "degree", "ref", "edges", "special", "labels", "levels", "base", "x", "min_share", "center"]
JUNK = [
    None,
    True,
    -1,
    0,
    3,
    10**30,
    1e308,
    0.5,
    "",
    "age",
    "`age`",
    "woe(",
    "\0",
    "../x",
    [],
    [[]],
    [1, "a"],
    {},
    {"a": None},
]


def expression(rng, depth, atoms=ATOMS):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(atoms[:4] if rng.random() < 0.6 else atoms)
    parts = [
        expression(rng, depth - 1, atoms),
        *(expression(rng, rng.randrange(depth), atoms) for _ in range(rng.choice([0, 0, 1, 2]))),
    ]
    name = rng.choice([*FUNCTIONS, *TERMS, ":", "+", "*"])
    if not name[0].isalpha():
        return f"({f' {name} '.join(parts)})"
    others = [f"{rng.choice(KEYWORDS)} = " * (rng.random() < 0.4) + part for part in parts[1:]]
    return f"{name}({', '.join([parts[0], *others])})"


def damaged(document, rng):
    """One value somewhere is replaced or removed."""
    node = document = copy.deepcopy(document)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
            break
        node = node[key]
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = rng.choice(JUNK)
    return document


def formulas(rng, _):
    text = f"default ~ {expression(rng, 3)}"
    if rng.random() < 0.1:
        text = text[: (cut := rng.randrange(len(text)))] + rng.choice("(),~\"'\\\n=") + text[cut + 1 :]
    print(text, flush=True)
    model = creditglm.glm(text, LOANS)
    creditglm.Model.from_json(model.to_json(), "it").score(LOANS[:3], 0.3)


def queries(rng, _):
    """And a query that is exported gives Python's answer."""
    print(text := f"default ~ {expression(rng, 3, MODERATE_ATOMS)}", flush=True)
    model = creditglm.glm(text, LOANS)
    found = DATABASE.sql(model_sql(model, id_column="n")).df().sort_values("n")
    np.testing.assert_allclose(found["probability"].astype(float), model.score(APPLICANTS)["probability"], atol=1e-7)


def studies(rng, path):
    text = json.dumps(damaged(STUDY, rng))
    if rng.random() < 0.3:
        text = (
            text[: (cut := rng.randrange(len(text)))]
            + rng.choice(["&a ", "*a ", "!!python/name:os.system ", "\t", "[" * 999, "? ", "<<: "])
            + text[cut:]
        )
    print(text, flush=True)
    path.write_text(text)
    check_formulas(load_study(path))


def models(rng, path):
    path.write_text(json.dumps(damaged(MODEL, rng)))
    creditglm.Model.read(path).score(LOANS.assign(phone="Y"))


LOANS = book(80).assign(age=lambda frame: frame["age"].mask(frame.index % 9 == 0))
APPLICANTS = book(60, seed=3).assign(n=range(60), age=lambda frame: frame["age"].mask(frame.index % 7 == 0))
APPLICANTS.loc[3:6, ["grade", "rate", "home"]] = [["Z", 5, "own"], ["A", 0, "own"], ["A", -2, "own"], ["A", 5, None]]
DATABASE = duckdb.connect(config={"threads": 1}).register("applicants", APPLICANTS)
STUDY = YAML(typ="safe").load((STORED / "study.yaml").read_text())
MODEL = json.loads((STORED / "model.json").read_text())


@pytest.mark.processes
@pytest.mark.parametrize("reader", ["formulas", "queries", "studies", "models"])
def test_fuzzing(reader, tmp_path):
    command = [sys.executable, "-W", "ignore", __file__, reader, tmp_path / "input"]
    environment = os.environ | {"PYTHONPATH": str(DATA.parent)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=CASES / 5)
    assert done.returncode == 0, done.stdout[-400:] + done.stderr[-2500:]
    assert int(done.stdout.split()[-1]) > CASES / 25, "too few inputs got as far as a result"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
    results = 0
    for seed in range(CASES):
        with suppress(creditglm.CreditGLMError):
            globals()[sys.argv[1]](random.Random(seed), Path(sys.argv[2]))
            results += 1
    print(results)
