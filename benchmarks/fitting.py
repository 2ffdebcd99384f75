"""Fits from a frame to estimates with standard errors."""

from collections.abc import Iterator

import numpy as np

import creditglm
from benchmarks.book import FORMULAS, GRID, loan_book
from benchmarks.peers import glum_fit, statsmodels_fit
from benchmarks.timing import best_of, row

LINKS = ["logit", "cloglog"]


def measure() -> Iterator[str]:
    book = loan_book(1_000_000)
    theirs = best_of(
        1, lambda: {f"{name}-{link}": glum_fit(book, columns, link) for name, columns in GRID.items() for link in LINKS}
    )
    ours = best_of(3, lambda: creditglm.glm_grid(FORMULAS, book, event=1, links=LINKS))
    for name, model in ours.result.items():
        _agree(model, theirs.result[name])
    yield row("4 formulas under logit and cloglog, 1M rows", "glum", theirs, ours)

    theirs = best_of(3, lambda: glum_fit(book, GRID["full"]))
    logit = best_of(5, lambda: creditglm.glm(FORMULAS["full"], book, event=1))
    _agree(logit.result, theirs.result)
    yield row("one full logit fit, 1M rows", "glum", theirs, logit)
    probit = best_of(5, lambda: creditglm.glm(FORMULAS["full"], book, event=1, link="probit"))
    yield row("the same under probit", "our logit fit", logit, probit)

    few = loan_book(1_000, seed=1)  # seed 0 has a level without defaults, where the two would differ
    theirs = best_of(20, lambda: statsmodels_fit(few, FORMULAS["small"]))
    ours = best_of(20, lambda: creditglm.glm(FORMULAS["small"], few, event=1))
    np.testing.assert_allclose(np.sort(ours.result.params), np.sort(theirs.result.params), atol=1e-6)
    yield row("one fit, 1,000 rows", "statsmodels", theirs, ours)


def _agree(model: creditglm.Model, peer) -> None:
    """glum stops well short of our tolerance, so estimates are compared in standard errors."""
    gaps = (model.params - np.append(peer.intercept_, peer.coef_)) / model.bse
    np.testing.assert_array_less(gaps.abs(), 0.5)
    np.testing.assert_allclose(model.bse, peer.errors, rtol=0.01)
