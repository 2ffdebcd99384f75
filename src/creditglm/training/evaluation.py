"""Evaluate every variant on the same rows: out of fold to choose, and on the test rows to report."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.loans import Loans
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
from creditglm.training.fairness import ProhibitedGroups
from creditglm.training.finalize import Finalizer
from creditglm.training.fits import FailedFit, Fit
from creditglm.training.preparation import Prepared


@dataclass(frozen=True)
class VariantResult:
    """Its `Scored` rows have the probabilities of the fit, before any recalibration."""

    fit: Fit
    model: Model  # ready to score, with its cutoff and grades
    ineligible: str | None  # why it cannot win
    out_of_fold: Scored | None
    test: Scored
    calibration: Calibration
    sweep: pd.DataFrame
    metrics: dict[str, float]
    by_group: dict[str, pd.DataFrame]  # of the test rows, by prohibited column

    @property
    def variant(self) -> Variant:
        return self.fit.variant

    @property
    def test_probability(self) -> Floats:
        """Of every test row, as the finished model gives it."""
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
    test_stakes: Stakes | None
    counts: dict[str, int]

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

    def unscored_test_rows(self) -> dict[str, int]:
        """Counts by cause."""
        return {cause: count for one in self.results for cause, count in one.fit.unscored_test_rows.items()}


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
    counts = {
        "rows_read": split.data.rows_read,
        "rows_quarantined": split.data.rows_read - split.data.rows_used,
        "train_rows": len(split.train),
        "test_rows": len(split.test),
        "test_rows_unscored": int(np.count_nonzero(~test_rows)),
        "oof_rows": int(np.count_nonzero(held_out)),
        "oof_rows_unscored": int(np.count_nonzero(held_out & ~fold_rows)),
    }
    if incumbent := prepared.incumbent:
        counts["rows_without_incumbent"] = int(np.isnan(incumbent.train).sum() + np.isnan(incumbent.test).sum())
    return Evaluation(
        prepared, list(map(evaluator, fitted)), failed, fold_rows, test_rows, evaluator.test_stakes, counts
    )


def _outcomes(loans: Loans) -> Scored:
    """All variants share these arrays, and put in their own probabilities."""
    return Scored(np.empty(len(loans)), loans.event, loans.row_weights, loans.outcome.event_is)


def _selector(rows: Mask) -> Mask | slice:
    return slice(None) if rows.all() else rows  # a slice copies nothing


def _scored_by_all(probabilities: list[Floats]) -> Mask:
    return ~np.isnan(sum(probabilities))


class _Evaluator:
    def __init__(self, prepared: Prepared, study: Study, fold_rows: Mask, test_rows: Mask) -> None:
        self._split = split = prepared.split
        self._study, self._finalizer = study, Finalizer(prepared, study)
        self._fold_rows, self._test_rows = _selector(fold_rows[split.held_out]), _selector(test_rows)
        self._folds, self._test = _outcomes(split.train).take(fold_rows), _outcomes(split.test).take(self._test_rows)
        self._fold_stakes, self.test_stakes = (
            self._stakes(split.train, fold_rows),
            self._stakes(split.test, test_rows),
        )
        self._groups = [
            ProhibitedGroups(loans, rows, split.data.roles.prohibited)
            for loans, rows in ((split.train, fold_rows), (split.test, test_rows))
        ]

    def __call__(self, fit: Fit) -> VariantResult:
        factor, test = self._finalizer.odds_factor, replace(self._test, probability=fit.test[self._test_rows])
        out_of_fold, cutoff, ineligible = None, self._study.cutoff.at, fit.ineligible
        if fit.out_of_fold is not None:
            out_of_fold = replace(self._folds, probability=fit.out_of_fold[self._fold_rows])
            try:
                cutoff = choose_cutoff(self._study.cutoff, out_of_fold.in_population(factor), self._fold_stakes)
            except DataError as error:
                ineligible = ineligible or str(error)

        model = self._finalizer.ready_to_score(fit, cutoff, auc(test))
        calibrated, live = calibration(test), test.recalibrated(factor)
        on_test = measure(test) | calibrated.metrics()
        metrics = _prefixed("oof", measure(out_of_fold) if out_of_fold else {}) | model.metrics
        if cutoff is not None:
            at_cutoff = np.array([cutoff])
            on_test |= confusion(live, at_cutoff).iloc[0].to_dict()
            on_test |= strategy(test.in_population(factor), self.test_stakes, at_cutoff).iloc[0].to_dict()
            metrics["cutoff"] = cutoff
        metrics |= _prefixed("test", on_test)
        if fit.unrounded_test is not None:
            unrounded = replace(test, probability=fit.unrounded_test[self._test_rows])
            metrics |= {"unrounded_test_auc": auc(unrounded).value, "unrounded_test_log_loss": log_loss(unrounded)}
            if cutoff is not None:
                changed = unrounded.recalibrated(factor).declined(cutoff) != live.declined(cutoff)
                metrics["decisions_changed_by_rounding"] = test.mean(changed)
        by_group = {}
        if cutoff is not None and self._split.data.roles.prohibited:
            by_group = self._groups[1].tables(test.in_population(factor), cutoff)
            in_folds = self._groups[0].tables(out_of_fold.in_population(factor), cutoff) if out_of_fold else {}
            metrics |= {
                "oof_impact_ratio": lowest_ratio(in_folds.values()),
                "test_impact_ratio": lowest_ratio(by_group.values()),
            }
        defined = {key: float(value) for key, value in metrics.items() if math.isfinite(value)}
        return VariantResult(
            fit, model, ineligible, out_of_fold, test, calibrated, confusion(live, SWEEP), defined, by_group
        )

    def _stakes(self, loans: Loans, rows: Mask) -> Stakes | None:
        if (economics := self._study.economics) is None:
            return None
        headers = self._split.data.roles.money
        exposure, lgd, margin = (
            loans.frame[headers[value]].to_numpy() if isinstance(value, str) else np.full(len(loans), value)
            for value in (economics.exposure, economics.lgd, economics.margin)
        )
        return Stakes(exposure * lgd, exposure * margin).take(rows)


def _prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{key}": value for key, value in metrics.items()}
