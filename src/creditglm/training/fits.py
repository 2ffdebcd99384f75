"""Fit one variant on the training rows, and again in each fold."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from creditglm.arrays import Floats
from creditglm.errors import CreditGLMError, listing, plural
from creditglm.features.layout import Layout
from creditglm.features.terms.woe import Woe
from creditglm.models.confirmation import Confirmation, confirm
from creditglm.models.fitting import Fitter
from creditglm.models.model import Model
from creditglm.models.predictor import predict_rows
from creditglm.models.variants import Variant
from creditglm.scoring.contributions import mean_effects
from creditglm.scoring.whole_points import WholePoints, why_no_card
from creditglm.solver.estimate import Estimate
from creditglm.solver.links import LINKS
from creditglm.solver.problem import Problem
from creditglm.threads import for_each
from creditglm.training.preparation import Fold, Prepared

_COLUMNS_OF_A_USUAL_FIT = 16


@dataclass(frozen=True)
class Fit:
    """Probabilities are NaN for rows that could not be scored."""

    variant: Variant
    model: Model
    confirmation: Confirmation
    parameters: float  # effective; a card counts its bins
    train: Floats  # of the training side's typical rows
    test: Floats
    unrounded_test: Floats | None  # had a card's points not been made whole
    out_of_fold: Floats | None  # of the rows that some fold holds out
    ineligible: str | None  # why it cannot win
    unscored_test_rows: dict[str, int]  # by cause
    seconds: float


@dataclass(frozen=True)
class FailedFit:
    variant: Variant
    reason: str


def fit_variant(variant: Variant, prepared: Prepared) -> Fit | FailedFit:
    started, link = time.perf_counter(), LINKS[variant.link]
    try:
        fitter = prepared.final.fitter(variant.formula_name)
        estimate = fitter.estimate(link)
        model = Model(fitter.record(link, estimate))
    except CreditGLMError as error:
        return FailedFit(variant, str(error))
    confirmation = confirm(model, fitter, None if model.record.smooths else estimate.covariance_root)
    unrounded = None
    if prepared.whole_points and not why_no_card(link.name, model.record.layout, model.record.encoding):
        unrounded = model.prediction(prepared.final.unseen).probability
        model = _with_whole_points(model, prepared.whole_points, fitter)
        eta = model.prediction(prepared.final.sample.rows).eta
    else:
        eta = fitter.problem.sample.predictor(model.beta)
    train = link.probability(eta[prepared.split.training.typical_rows()])
    del fitter, eta

    prohibited = [column for column in model.columns if column in prepared.split.data.roles.prohibited]
    ineligible = (
        f"it uses the prohibited {plural('column', len(prohibited))} {listing(prohibited, 12)}" if prohibited else None
    )
    try:
        out_of_fold = _out_of_fold(variant, model, prepared)
    except CreditGLMError as error:
        out_of_fold, ineligible = None, ineligible or f"it cannot be fitted in every fold: {error}"

    test = model.prediction(prepared.final.unseen)
    unscored = {fault.cause: int(np.count_nonzero(fault.rows)) for fault in test.faults}
    seconds = time.perf_counter() - started
    return Fit(
        variant,
        model,
        confirmation,
        _parameters(model, estimate),
        train,
        test.probability,
        unrounded,
        out_of_fold,
        ineligible,
        unscored,
        seconds,
    )


def _parameters(model: Model, estimate: Estimate) -> float:
    """A woe() term has one coefficient, but each of its bins after the first was fitted to the outcomes."""
    binned = (term for term in model.record.encoding.learned.values() if isinstance(term, Woe))
    return estimate.parameters + sum(max(len(term.steps()) - 2, 0) for term in binned)


def _with_whole_points(model: Model, whole: WholePoints, fitter: Fitter) -> Model:
    """Reasons are then measured from the rounded card's average."""
    layout = model.record.layout
    _, points = whole.in_points(layout, fitter.problem.sample.design.take(np.arange(1)), model.beta)
    problem = fitter.problem.changed(partial(_in_points, whole, layout, model.beta))
    baseline = mean_effects(layout, points / whole.per_unit, problem, fitter.spec.sample.rows)
    return model.changed(whole_points=whole, baseline=baseline)


def _in_points(whole: WholePoints, layout: Layout, beta: Floats, problem: Problem) -> Problem:
    return replace(problem, design=whole.in_points(layout, problem.design, beta)[0])


def _out_of_fold(variant: Variant, model: Model, prepared: Prepared) -> Floats:
    # Cauchit and Firth can have several optima, and the whole fit must not lead a fold to its own.
    has_one_optimum = variant.link != "cauchit" and model.record.estimator == "ml"
    guess = model.params.to_dict() if has_one_optimum else None
    probability = np.full(len(prepared.split.train), np.nan)

    def predicted(fold: Fold) -> Floats:
        spec = fold.spec(variant.formula_name)
        beta = np.nan_to_num(fold.fitter(variant.formula_name).estimate(model.link, guess).coefficients)
        is_a_card = not why_no_card(variant.link, spec.layout, fold.unseen.encoding)  # a fold selects its own terms
        whole = model.record.whole_points if is_a_card else None
        return predict_rows(spec.layout, beta, model.link, fold.unseen, whole=whole).probability

    cells = len(probability) * model.record.layout.width
    for held_out, found in zip(
        prepared.split.folds, for_each(predicted, prepared.folds, cells // _COLUMNS_OF_A_USUAL_FIT), strict=True
    ):
        probability[held_out] = found
    return probability[prepared.split.held_out]
