"""The terms of a formula as candidates for selection: each column's risk by itself, and how columns overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.data.labels import Factor
from creditglm.features.faults import refuse_faults
from creditglm.features.functions import keyword_name
from creditglm.features.sample import Sample
from creditglm.features.terms.binning import CANDIDATES
from creditglm.features.terms.woe import Woe, WoeOfLevels, WoeOfNumbers
from creditglm.formula.terms import Formula, Term
from creditglm.formula.tree import Call, columns_of
from creditglm.metrics import overlap
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.sampling import sampled_by_key
from creditglm.solver.links import LINKS

_DF_FOR_A_DOUBLING, _DF_FOR_A_TURN = 0.8, 6  # as monotone bins of pure noise gain


@dataclass(frozen=True)
class Candidate:
    """All the terms that are made of exactly these columns."""

    columns: tuple[str, ...]
    terms: tuple[Term, ...]
    risk: Floats  # each row's log-odds of default by these terms alone, up to a constant
    df: float  # how many figures that was fitted with, which is about what chance alone would gain
    woe: Woe | None = None  # if that is its only term

    @property
    def name(self) -> str:
        return ", ".join(self.columns)

    @property
    def is_an_interaction(self) -> bool:
        return len(self.columns) > 1 and any(map(_crosses, self.terms))


def terms_by_columns(formula: Formula) -> dict[tuple[str, ...], tuple[Term, ...]]:
    found: dict[frozenset[str], list[Term]] = {}
    for term in formula.terms:
        found.setdefault(frozenset(columns_of(term)), []).append(term)
    return {tuple(columns_of(terms[0])): tuple(terms) for terms in found.values()}


def candidate(terms: tuple[Term, ...], formula: Formula, sample: Sample) -> Candidate:
    """An interaction is fitted beside the formula's terms of its own columns."""
    columns, [first, *others] = tuple(columns_of(terms[0])), [variable for term in terms for variable in term]
    if isinstance(first, Call) and first.function == "woe" and not others:
        refuse_faults(sample.rows.faults([first]))
        woe = sample.rows.encoding.learned[first.source]
        assert isinstance(woe, Woe)
        return Candidate(columns, terms, -sample.rows.value(first), _df_of_bins(first, woe, sample), woe)

    within = tuple(term for term in formula.terms if set(columns_of(term)) <= set(columns))
    alone = replace(formula, terms=within if any(map(_crosses, terms)) else terms, intercept=True, offsets=())
    fitter = Fitter(ModelSpec(alone, sample), on_the_sample=True)
    found = fitter.estimate(LINKS["logit"])
    risk = fitter.problem.sample.predictor(np.nan_to_num(found.coefficients)) * sample.loans.outcome.toward_default
    return Candidate(columns, terms, risk, max(found.parameters - 1, 1))


def overlaps(candidates: Sequence[Candidate], sample: Sample) -> Floats:
    """Return how far each two repeat each other: by their risks, or by their numbers if those overlap more."""
    rows = sampled_by_key(sample.keys({name for one in candidates for name in one.columns}), overlap.MOST_ROWS)
    numbers = np.zeros((len(candidates), len(rows)))
    for line, one in zip(numbers, candidates, strict=True):
        column = sample.rows.column(one.columns[0])
        if len(one.columns) == 1 and not isinstance(column.values, Factor):
            line[:] = column.values[rows]
    return np.maximum(
        overlap.overlap_table([one.risk[rows] for one in candidates]), overlap.overlap_table(list(numbers))
    )


def _df_of_bins(call: Call, woe: Woe, sample: Sample) -> float:
    """Learned bins follow noise, and the more so, the more places an edge could have had."""
    settings, bins = {keyword_name(key) for key, _ in call.keywords}, len(woe.steps())
    if len(call.arguments) > 1 or settings & {"edges", "groups"}:
        return bins - 1
    if isinstance(woe, WoeOfLevels):
        return len(woe.groups) - 1
    assert isinstance(woe, WoeOfNumbers)
    numbers = sample.rows.unbounded_value(call.arguments[0])
    places = min(len(pd.unique(numbers)), CANDIDATES)
    steps = np.diff([one.woe or 0.0 for one in woe.bins[: len(woe.edges) + 1]])
    turns = int(np.count_nonzero(np.diff(np.sign(steps))))
    return max(_DF_FOR_A_DOUBLING * np.log2(places), 1) + _DF_FOR_A_TURN * turns + bins - len(woe.edges) - 1


def _crosses(term: Term) -> bool:
    return len(term) > 1 or (isinstance(term[0], Call) and term[0].function == "s" and len(term[0].arguments) > 1)
