"""Evaluate every variant on the same rows: out of fold to choose, and on the test rows to report."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.splitting import Split
from creditglm.errors import DataError, FitError
from creditglm.metrics.calibration import Calibration, calibration
from creditglm.metrics.catalogue import measure
from creditglm.metrics.confusion import SWEEP, confusion
from creditglm.metrics.discrimination import auc
from creditglm.metrics.fairness import lowest_ratio
from creditglm.metrics.losses import log_loss
from creditglm.metrics.recalibration import times_odds
from creditglm.metrics.scored import Scored
from creditglm.metrics.strategy import Stakes, choose_cutoff, strategy
from creditglm.models.model import Model
from creditglm.models.variants import Variant
from creditglm.study.schema import Study
from creditglm.threads import for_each, return_freed_memory
from creditglm.training.fairness import ProhibitedGroups
from creditglm.training.finalize import Finalizer
from creditglm.training.fits import FailedFit, Fit
from creditglm.training.preparation import Prepared
from creditglm.training.testing import TestRows, outcomes, score_test_rows, stakes_of

_UNROUNDED = " before rounding"


@dataclass(frozen=True)
class VariantResult:
    """Its `Scored` rows have the probabilities of the fit, before any recalibration."""

    fit: Fit
    model: Model  # ready to score, with its cutoff and grades
    ineligible: str | None  # why it cannot win
    out_of_fold: Scored | None
    test: Scored  # of all test rows; in groups, if the table is large
    test_stakes: Stakes | None
    sampled_test: Scored  # row by row, of those in memory
    calibration: Calibration
    sweep: pd.DataFrame
    metrics: dict[str, float]
    by_group: dict[str, pd.DataFrame]  # of the test rows, by prohibited column

    @property
    def variant(self) -> Variant:
        return self.fit.variant

    @property
    def test_probability(self) -> Floats:
        """Of every test row in memory, as the finished model gives it."""
        return times_odds(self.fit.test, self.model.record.odds_factor)

    @cached_property
    def recalibrated_test(self) -> Scored:
        return self.test.recalibrated(self.model.record.odds_factor)

    @cached_property
    def long_run_book(self) -> Scored:
        """The test rows, recalibrated and weighted to the long-run default rate."""
        return self.test.in_population(self.model.record.odds_factor)


@dataclass(frozen=True)
class Evaluation:
    prepared: Prepared
    results: list[VariantResult]
    failed: list[FailedFit]
    fold_rows: Mask  # the training rows that a fold holds out and every fitted variant can score
    test_rows: Mask  # those that every fitted variant can score
    counts: dict[str, int]
    unscored_test_rows: dict[str, int]  # by cause

    @property
    def split(self) -> Split:
        return self.prepared.split

    def incumbent_metrics(self) -> dict[str, float]:
        """On the rows that the variants are judged on, less those that it has no score for."""
        if (incumbent := self.prepared.incumbent) is None:
            return {}
        held_out = incumbent.metrics(incumbent.train, self.split.train, self.fold_rows)
        return _prefixed("oof", held_out) | _prefixed(
            "test", incumbent.metrics(incumbent.test, self.split.test, self.test_rows)
        )


def evaluate(fits: list[Fit | FailedFit], prepared: Prepared, study: Study) -> Evaluation:
    fitted = [fit for fit in fits if isinstance(fit, Fit)]
    failed = [fit for fit in fits if isinstance(fit, FailedFit)]
    if not fitted:
        reasons = {fit.reason: fit.variant.name for fit in reversed(failed)}
        raise FitError(
            "\n\n".join(["No variant could be fitted.", *(f"{name}: {why}" for why, name in reasons.items())])
        )

    split = prepared.split
    held_out, fold_rows = split.held_out, split.held_out
    fold_rows[held_out] = _scored_by_all([fit.out_of_fold for fit in fitted if fit.out_of_fold is not None])
    test_rows = _scored_by_all([fit.test for fit in fitted])
    for side, event in (("held-out training", split.train.event[fold_rows]), ("test", split.test.event[test_rows])):
        if event.all() or not event.any():
            causes = "; ".join(dict.fromkeys(cause for fit in fitted for cause in fit.unscored_test_rows))
            raise DataError(
                f"Too few {side} rows can be scored to judge the variants ({causes or 'unseen levels'}). "
                "Leave that column out of the formulas, or change the split."
            )

    evaluator = _Evaluator(prepared, study, fold_rows, test_rows)
    decided = for_each(evaluator.decided, fitted, len(split.test))
    whole = evaluator.on_all_test_rows(decided) if split.testing.is_sampled else None
    counts = {
        "rows_read": split.data.rows_read,
        "rows_quarantined": split.data.rows_read - split.data.rows_used,
        "train_rows": len(split.training),
        "test_rows": len(split.testing),
        "test_rows_unscored": whole.unscored if whole else int(np.count_nonzero(~test_rows)),
        "oof_rows": int(np.count_nonzero(held_out)),
        "oof_rows_unscored": int(np.count_nonzero(held_out & ~fold_rows)),
    }
    if split.sampling_note:
        counts |= {"train_rows_in_sample": len(split.train), "test_rows_in_sample": len(split.test)}
    if incumbent := prepared.incumbent:
        counts["rows_without_incumbent"] = int(np.isnan(incumbent.train).sum() + np.isnan(incumbent.test).sum())
    unscored = {cause: count for fit in fitted for cause, count in fit.unscored_test_rows.items()}
    results = for_each(lambda one: evaluator.result(one, whole), decided, len(split.test))
    return_freed_memory()
    return Evaluation(
        prepared, results, failed, fold_rows, test_rows, counts, whole.unscored_by_cause if whole else unscored
    )


def _selector(rows: Mask) -> Mask | slice:
    return slice(None) if rows.all() else rows  # a slice copies nothing


def _scored_by_all(probabilities: list[Floats]) -> Mask:
    return ~np.isnan(sum(probabilities))


class _Decided(NamedTuple):
    """What is settled about a fit before any test row is seen."""

    fit: Fit
    out_of_fold: Scored | None
    cutoff: float | None
    grades: dict[str, float]
    ineligible: str | None


class _Evaluator:
    def __init__(self, prepared: Prepared, study: Study, fold_rows: Mask, test_rows: Mask) -> None:
        self._prepared, self._study, self._finalizer = prepared, study, Finalizer(prepared, study)
        split, self._factor = prepared.split, self._finalizer.odds_factor
        self._fold_rows, self._test_rows = _selector(fold_rows[split.held_out]), _selector(test_rows)
        self._folds, self._test = outcomes(split.train).take(fold_rows), outcomes(split.test).take(self._test_rows)
        sides, roles = ((split.train, fold_rows), (split.test, test_rows)), split.data.roles
        self._fold_stakes, self._test_stakes = (stakes_of(*side, study.economics, roles) for side in sides)
        self._groups = [ProhibitedGroups(*side, roles.prohibited) for side in sides]

    def decided(self, fit: Fit) -> _Decided:
        out_of_fold, cutoff, ineligible = None, self._study.cutoff.at, fit.ineligible
        if fit.out_of_fold is not None:
            out_of_fold = replace(self._folds, probability=fit.out_of_fold[self._fold_rows])
            try:
                cutoff = choose_cutoff(self._study.cutoff, out_of_fold.in_population(self._factor), self._fold_stakes)
            except DataError as error:
                ineligible = ineligible or str(error)
        return _Decided(fit, out_of_fold, cutoff, self._finalizer.grades(fit), ineligible)

    def on_all_test_rows(self, variants: list[_Decided]) -> TestRows:
        models, split = {}, self._prepared.split
        for fit, _, cutoff, grades, _ in variants:
            edges = [*SWEEP, cutoff or 0.0, *split.data.outcome.pds(np.array(list(grades.values())))]
            cutoffs = times_odds(np.unique(edges), 1 / self._factor)
            models[fit.variant.name] = fit.model, cutoffs
            if fit.unrounded_test is not None:
                models[fit.variant.name + _UNROUNDED] = fit.model.changed(whole_points=None), cutoffs
        encoding = self._prepared.final.unseen.encoding
        return score_test_rows(split.testing, models, encoding, self._study.economics, split.data.roles)

    def result(self, decided: _Decided, whole: TestRows | None) -> VariantResult:
        fit, out_of_fold, cutoff, grades, ineligible = decided
        factor, sampled = self._factor, replace(self._test, probability=fit.test[self._test_rows])
        test, stakes = sampled, self._test_stakes
        if whole:
            grouped = whole.scored[fit.variant.name]
            test, stakes = grouped.scored(sampled.event_is), grouped.stakes()
        model = self._finalizer.ready_to_score(fit, cutoff, grades, auc(test))
        calibrated, live = calibration(test), test.recalibrated(factor)
        on_test = measure(test) | calibrated.metrics()
        metrics = _prefixed("oof", measure(out_of_fold) if out_of_fold else {}) | model.metrics
        metrics["effective_parameters"] = fit.parameters
        if cutoff is not None:
            at_cutoff = np.array([cutoff])
            on_test |= confusion(live, at_cutoff).iloc[0].to_dict()
            on_test |= strategy(test.in_population(factor), stakes, at_cutoff).iloc[0].to_dict()
            metrics["cutoff"] = cutoff
        metrics |= _prefixed("test", on_test) | self._cost_of_rounding(decided, sampled, whole)
        by_group = {}
        if cutoff is not None and self._prepared.split.data.roles.prohibited:
            by_group = self._groups[1].tables(sampled.in_population(factor), cutoff)
            in_folds = self._groups[0].tables(out_of_fold.in_population(factor), cutoff) if out_of_fold else {}
            metrics["oof_impact_ratio"] = lowest_ratio(in_folds.values())
            metrics["test_impact_ratio"] = lowest_ratio(by_group.values())
        defined = {key: float(value) for key, value in metrics.items() if math.isfinite(value)}
        sweep = confusion(live, SWEEP)
        return VariantResult(
            fit, model, ineligible, out_of_fold, test, stakes, sampled, calibrated, sweep, defined, by_group
        )

    def _cost_of_rounding(self, decided: _Decided, sampled: Scored, whole: TestRows | None) -> dict[str, float]:
        fit, cutoff = decided.fit, decided.cutoff
        if fit.unrounded_test is None:
            return {}
        unrounded = replace(sampled, probability=fit.unrounded_test[self._test_rows])
        test = whole.scored[fit.variant.name + _UNROUNDED].scored(sampled.event_is) if whole else unrounded
        metrics = {"unrounded_test_auc": auc(test).value, "unrounded_test_log_loss": log_loss(test)}
        if cutoff is not None:
            before, after = (one.recalibrated(self._factor).declined(cutoff) for one in (unrounded, sampled))
            metrics["decisions_changed_by_rounding"] = sampled.mean(before != after)
        return metrics


def _prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{key}": value for key, value in metrics.items()}
