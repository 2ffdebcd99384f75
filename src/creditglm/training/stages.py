"""The chain of stages from a study to its evaluation. An asset takes one step of it, and `check` a few."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from creditglm.data.loading import RawData, load_data
from creditglm.data.loans import Loans
from creditglm.data.outcomes.unfinished import biases_of_timelines
from creditglm.data.outcomes.vintages import Vintages
from creditglm.data.splitting import Split, split_rows
from creditglm.data.validated import ValidatedData, Validation
from creditglm.errors import StudyError, counted
from creditglm.models.variants import Variant, variants_of
from creditglm.parts import Workers
from creditglm.study.schema import Study
from creditglm.training.evaluation import Evaluation, evaluate
from creditglm.training.fits import FailedFit, Fit, fit_variant
from creditglm.training.preparation import Prepared, prepare

log = logging.getLogger(__name__)


class Stages:
    """Each stage is worked out on first use, unless `done` gives it by its name. Row work is by default in threads."""

    def __init__(self, study: Study, workers: Callable[[Study], Workers] | None = None, **done: object) -> None:
        self.study, self._workers = study, workers
        self.fits_made: dict[Variant, Fit | FailedFit] = {}
        vars(self).update(done)

    @cached_property
    def raw(self) -> RawData:
        log.info("Reading the data")
        raw = load_data(self.study, self._workers(self.study) if self._workers else None)
        log.info(
            "Read %s of %s", counted(sum(map(len, raw.tables)), "row"), counted(len(raw.main.first.types), "column")
        )
        return raw

    @cached_property
    def validation(self) -> Validation:
        raw = self.raw
        log.info("Validating the data")
        from creditglm.expectations.validation import validate  # seconds to import

        return validate(raw, self.study)

    @cached_property
    def outcomes(self) -> Validation:
        self.validation.refuse_failures()
        from creditglm.expectations.outcomes import work_out_outcomes

        return work_out_outcomes(self.validation)

    @cached_property
    def data(self) -> ValidatedData:
        return self.outcomes.passed_data()

    @cached_property
    def vintages(self) -> Vintages:
        """The vintages alone. They do not need enough outcomes for a model, since they help to choose the window."""
        if not self.study.target.is_worked_out:
            raise StudyError(
                f"{self.study.file.name}: vintages need to know when each loan defaulted. "
                "Add target.ended_on or target.history."
            )
        self.validation.refuse_failures()
        from creditglm.expectations.outcomes import vintages_of

        main = self.validation.tables[0]
        assert main.timelines is not None
        for bias in biases_of_timelines(main.timelines):
            log.warning("%s\n%s", *bias)
        return vintages_of(main)

    @property
    def all_loans(self) -> Loans:
        """Training and test alike; or a sample, if the table is large."""
        if self.data.test_parts is None and self.data.parts.is_whole:
            return next(self.data.parts.values("Reading")).loans
        sides = (self.split.training, self.split.testing)  # a small test file is whole, beside a sampled table
        return Loans.joined([replace(side.sample, weights=side.sample.row_weights / side.share) for side in sides])

    @cached_property
    def split(self) -> Split:
        return split_rows(self.data, self.study.split)

    @cached_property
    def prepared(self) -> Prepared:
        return prepare(self.split, self.study)

    def fit(self, variant: Variant) -> Fit | FailedFit:
        if variant not in self.fits_made:
            prepared = self.prepared
            log.info("Fitting %s", variant.name)
            self.fits_made[variant] = fit_variant(variant, prepared)
        return self.fits_made[variant]

    @cached_property
    def fits(self) -> list[Fit | FailedFit]:
        return list(map(self.fit, variants_of(self.study)))

    @cached_property
    def evaluation(self) -> Evaluation:
        fits = self.fits
        log.info("Evaluating")
        self.prepared.final.forget_the_design()
        self.prepared.folds.clear()  # every variant is fitted, and they hold a copy of the rows each
        return evaluate(fits, self.prepared, self.study)
