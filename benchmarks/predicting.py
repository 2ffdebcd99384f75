"""Probabilities from a fitted model, in memory."""

from collections.abc import Iterator

import numpy as np

import creditglm
from benchmarks.book import FORMULAS, GRID, loan_book
from benchmarks.peers import glum_fit, statsmodels_fit
from benchmarks.timing import best_of, row


def measure() -> Iterator[str]:
    book = loan_book(1_000_000)
    training = book.iloc[:50_000]
    model = creditglm.glm(FORMULAS["full"], training, event=1)

    peer, columns = glum_fit(training, GRID["full"]), book[GRID["full"]]
    theirs, ours = best_of(5, lambda: peer.predict(columns)), best_of(5, lambda: model.predict(book))
    np.testing.assert_allclose(ours.result, theirs.result, atol=2e-3)
    yield row("`predict`, 1M rows", "glum", theirs, ours)

    fitted, applicant = statsmodels_fit(training, FORMULAS["full"]), book.iloc[[-1]]
    theirs, ours = best_of(50, lambda: fitted.predict(applicant)), best_of(50, lambda: model.predict(applicant))
    np.testing.assert_allclose(ours.result, theirs.result, rtol=1e-6)
    yield row("`predict`, one applicant", "statsmodels", theirs, ours)
