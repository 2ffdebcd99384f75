"""From a formula and its settings to the terms that are fitted: columns are selected, and then pairs are found."""

from dataclasses import replace

import numpy as np

from creditglm.errors import CreditGLMError, FormulaError, listing
from creditglm.features.sample import Sample
from creditglm.formula.terms import Formula, Term
from creditglm.formula.tree import Call
from creditglm.metrics.periods import Periods
from creditglm.models.candidates import Candidate, candidate, terms_by_columns
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.models.record import Choice
from creditglm.models.stepwise import WRONG_SIGN, Stepwise
from creditglm.sampling import keeping_the_rarer
from creditglm.solver.links import LINKS
from creditglm.study.options import Penalty, Search

_MOST_ROWS = 32_000  # that the search sees; sampling by outcome changes only a logit model's intercept


def specify(formula: Formula, sample: Sample, search: Search, penalty: Penalty | None, date: str | None) -> ModelSpec:
    """With a `date` column, those that are unstable over time are not selected."""
    if search.select is None:
        return ModelSpec(formula, sample, penalty, search.pairs)
    kept = formula.columns_named(search.keep, "keep")
    chosen, choices = _select(
        formula,
        sample.of_rows(keeping_the_rarer(sample.loans.event, sample.keys(formula.columns()), _MOST_ROWS)),
        search.select,
        kept,
        date,
    )
    while reversed_one := _most_reversed(chosen, formula, sample, kept):
        chosen.remove(reversed_one)
        choices[reversed_one.name] = Choice(column=reversed_one.name, why_not=WRONG_SIGN)
    for step, one in enumerate(chosen, start=1):
        choices[one.name] = choices[one.name].model_copy(update={"step": step})

    selected = _with_only(chosen, formula)
    has_pairs = sum(_is_a_call_of("s", term) for term in selected.terms) > 1
    in_order = sorted(choices.values(), key=lambda choice: (choice.step or np.inf, -(choice.gain or 0)))
    return ModelSpec(selected, sample, penalty, search.pairs if has_pairs else 0, tuple(in_order))


def learns_from_outcomes(formula: Formula, search: Search) -> bool:
    """Return whether the outcomes decide the model's terms, and not only its coefficients."""
    calls = (node for variable in formula.variables() for node in variable.walk() if isinstance(node, Call))
    return search.select is not None or any(call.function in ("s", "woe") for call in calls)


def periods_of(sample: Sample, date: str | None) -> Periods | None:
    return Periods(sample.loans.frame[date], sample.evidence) if date else None


def _select(
    formula: Formula, sample: Sample, most: int, kept: set[str], date: str | None
) -> tuple[list[Candidate], dict[str, Choice]]:
    candidates, choices = _usable_candidates(formula, sample, kept, date)
    if not candidates:
        return [], choices
    forced = [place for place, one in enumerate(candidates) if _is_kept(one, kept)]
    if missing := kept.difference(*(candidates[place].columns for place in forced)):
        raise FormulaError(f"{listing(missing)} is only in terms with other columns. Put those under keep too.")
    offsets = [sample.rows.value(node) * sample.loans.outcome.toward_default for node in formula.offsets]
    search = Stepwise(candidates, sample, np.sum(offsets, axis=0) if offsets else None, most)
    search.run(forced)
    for place, one in enumerate(candidates):
        why_not = None if place in search.chosen else search.obstacle(place)
        choices[one.name] = Choice(column=one.name, gain=abs(search.gains[place]), why_not=why_not)
    return [candidates[place] for place in search.chosen], choices


def _usable_candidates(
    formula: Formula, sample: Sample, kept: set[str], date: str | None
) -> tuple[list[Candidate], dict[str, Choice]]:
    """And why the others are not."""
    periods, usable, choices = periods_of(sample, date), [], {}
    sample.learn_ahead(formula.variables())
    for columns, terms in terms_by_columns(formula).items():
        name, is_kept = ", ".join(columns), kept.issuperset(columns)
        try:
            one = candidate(terms, formula, sample)
        except CreditGLMError as error:
            if is_kept or isinstance(error, FormulaError):
                raise
            choices[name] = Choice(column=name, why_not=f"it cannot be used: {error}")
            continue
        problem = periods and periods.stability(list(map(sample.rows.column, columns)), one.risk).problem
        if problem and not is_kept:
            choices[name] = Choice(column=name, why_not=f"it is unstable: {problem}")
        else:
            usable.append(one)
    return usable, choices


def _is_a_call_of(function: str, term: Term) -> bool:
    return len(term) == 1 and isinstance(term[0], Call) and term[0].function == function


def _is_kept(one: Candidate, kept: set[str]) -> bool:
    return kept.issuperset(one.columns) and not one.is_an_interaction


def _with_only(chosen: list[Candidate], formula: Formula) -> Formula:
    terms = {term for one in chosen for term in one.terms}
    return replace(
        formula, terms=tuple(filter(terms.__contains__, formula.terms)), intercept=formula.intercept or not terms
    )


def _most_reversed(chosen: list[Candidate], formula: Formula, sample: Sample, kept: set[str]) -> Candidate | None:
    """The search has only approximated the other kinds of term, and may have seen only some of the rows."""
    binned = {
        term[0].source: one
        for one in chosen
        for term in one.terms
        if _is_a_call_of("woe", term) and not _is_kept(one, kept)
    }
    if not binned:
        return None
    spec = ModelSpec(_with_only(chosen, formula), sample)
    found = Fitter(spec, on_the_sample=True).estimate(LINKS["logit"])
    beta = np.nan_to_num(found.coefficients) * sample.loans.outcome.toward_default
    sources = {term.parts[0].expression: span for term, span in spec.layout.placed_terms if len(term.parts) == 1}
    worst = max(binned, key=lambda source: beta[sources[source].start])
    return binned[worst] if beta[sources[worst].start] > 0 else None
