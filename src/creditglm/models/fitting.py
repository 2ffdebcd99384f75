"""Fit one formula on one sample, under as many links as are asked for."""

from functools import cached_property

import numpy as np

from creditglm.arrays import Floats
from creditglm.errors import FormulaError, StudyError
from creditglm.features.contrasts import coefficient_names, lay_out, with_blank_indicators
from creditglm.features.layout import Layout
from creditglm.features.sample import Sample
from creditglm.formula.terms import Formula
from creditglm.models.pairs import with_pairs
from creditglm.models.record import MOST_COLUMNS_WITH_COVARIANCE, Choice, Coefficient, ModelRecord, Separated
from creditglm.models.smooth_terms import smooth_terms
from creditglm.models.smoothing import SmoothEstimate, Smoothing, Smoothness
from creditglm.models.statistics import fit_statistics
from creditglm.scoring.contributions import mean_effects
from creditglm.solver.conditioning import Conditioned, condition
from creditglm.solver.estimate import Estimate, estimate
from creditglm.solver.links import Link
from creditglm.solver.penalised import estimate_penalised
from creditglm.solver.problem import Rows
from creditglm.solver.separation import Separation
from creditglm.study.options import Penalty


class ModelSpec:
    """A formula laid out on a sample. It is small; the design is built only when a `Fitter` needs it."""

    def __init__(
        self,
        formula: Formula,
        sample: Sample,
        penalty: Penalty | None = None,
        pairs: int = 0,
        selection: tuple[Choice, ...] = (),
    ) -> None:
        self.selection = selection
        self.sample = sample
        self.penalty = penalty
        self.formula = with_blank_indicators(formula, sample.rows)
        self.layout = lay_out(self.formula, sample.rows, one_hot=penalty is not None)
        self.is_smooth = bool(smooth_terms(self.layout, sample.rows.encoding))
        if self.is_smooth and penalty:
            raise FormulaError("Smooth terms learn their own penalties. Leave out the penalty, or s().")
        self.start: Smoothness | None = None
        if pairs:
            alone = Fitter(self, on_the_sample=True).smoothing
            if (paired := with_pairs(self.formula, alone, sample, pairs)) != self.formula:
                self.formula, self.layout = paired, lay_out(paired, sample.rows)
                self.start = alone.smoothness()
        self.names = coefficient_names(self.layout)


class Fitter:
    """Holds a spec's design, so that several links can share it. A search for terms needs only the sample."""

    def __init__(self, spec: ModelSpec, on_the_sample: bool = False) -> None:
        self.spec = spec
        self.problem = spec.sample.problem(spec.layout) if on_the_sample else spec.sample.all_rows(spec.layout)

    @cached_property
    def conditioned(self) -> Conditioned:
        return condition(self.problem)

    @cached_property
    def smoothing(self) -> Smoothing:
        return Smoothing(self.problem, self.spec.layout, self.spec.sample, self.spec.start)

    def estimate(self, link: Link, guess: dict[str, float] | None = None) -> Estimate:
        """`guess` gives starting values by name. It changes the time taken, not the answer."""
        spec = self.spec
        if spec.is_smooth:
            return self.smoothing.estimate(link)
        if spec.penalty is None:
            start = None if guess is None else np.array([guess.get(name, 0.0) for name in spec.names])
            return estimate(self.conditioned, link, start)
        if link.name != "logit":
            raise StudyError(f"A penalty goes with the logit link only, not with {link.name}.")
        return estimate_penalised(self.problem, spec.penalty, spec.layout.intercept)

    def record(self, link: Link, found: Estimate) -> ModelRecord:
        spec, root = self.spec, found.covariance_root
        errors = np.full(len(spec.names), np.nan) if root is None else np.linalg.norm(root, axis=1)
        errors[np.isnan(found.coefficients)] = np.nan
        stored_root = None
        if root is not None and len(root) <= MOST_COLUMNS_WITH_COVARIANCE and not spec.is_smooth:
            stored_root = [line[place:].tolist() for place, line in enumerate(root)]
        statistics = fit_statistics(self.problem, link, found, spec.layout.intercept)
        if isinstance(found, SmoothEstimate):
            statistics = statistics.model_copy(update={"df_residual": len(self.problem) - float(found.parameters)})
        return ModelRecord(
            formula=spec.formula.text,
            link=link.name,  # type: ignore[arg-type]
            estimator=found.estimator,
            outcome=spec.sample.loans.outcome,
            coefficients=tuple(
                Coefficient(term=name, estimate=value, std_error=error)
                for name, value, error in zip(spec.names, _listed(found.coefficients), _listed(errors), strict=True)
            ),
            statistics=statistics,
            smooths=found.summaries if isinstance(found, SmoothEstimate) else (),
            selection=spec.selection,
            baseline=mean_effects(spec.layout, np.nan_to_num(found.coefficients), self.problem, spec.sample.rows),
            separated=_named(found.separation, self.problem, spec.layout, spec.names) if found.separation else None,
            encoding=spec.sample.rows.encoding.only_for(spec.layout.variables),
            layout=spec.layout,
            covariance_root=stored_root,
        )


def _listed(values: Floats) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


def _named(separation: Separation, all_rows: Rows, layout: Layout, names: list[str]) -> Separated:
    """Name the terms that a separating direction is made of."""
    problem, direction = all_rows.sample, separation.direction
    design = problem.design
    sizes = np.abs(direction) * np.sqrt(design.gram(np.ones(len(problem))).diagonal())
    involved = sizes > 1e-6 * sizes.max()
    terms = [(term.label, span) for term, span in layout.placed_terms if involved[span].any()]

    complete = separation.rows == len(all_rows)
    if complete:  # then every term can ride along, so keep the fewest strong ones that are enough

        def contribution(span: slice) -> Floats:
            alone = np.zeros(design.width)
            alone[span] = direction[span]
            return design.times(alone)

        terms.sort(key=lambda term: -contribution(term[1]).std())
        total = np.zeros(len(problem))
        for count, (_, span) in enumerate(terms, start=1):
            total += contribution(span)
            if total[problem.event].min() > total[~problem.event].max():
                terms = terms[:count]
                break
    coefficients = [names[column] for _, span in terms for column in range(span.start, span.stop) if involved[column]]
    labels = tuple(label for label, _ in terms)
    return Separated(complete=complete, rows=separation.rows, terms=labels, coefficients=tuple(coefficients))
