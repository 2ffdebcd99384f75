"""From a fit to a model that is ready to score: its recalibration, cutoff, grades, points and profile."""

import numpy as np

from creditglm.data.target import declined
from creditglm.metrics.grades import grade_places, rating_scale
from creditglm.metrics.normal import Estimated
from creditglm.metrics.recalibration import odds_factor, times_odds
from creditglm.metrics.segments import group_edges
from creditglm.metrics.stability import Histogram, Profile, Remainder, as_column
from creditglm.models.model import Model
from creditglm.study.decisions import PointsScale
from creditglm.study.schema import Study
from creditglm.training.fits import Fit
from creditglm.training.preparation import Prepared


class Finalizer:
    """Holds what the variants of a run share."""

    def __init__(self, prepared: Prepared, study: Study) -> None:
        self._study, self._data, self._training_rows = study, prepared.split.data, prepared.final.sample.rows
        self._histograms: dict[str, Histogram] = {}
        self._remainders: dict[str, Remainder | None] = {}
        training = prepared.split.training
        self._typical, frame = training.typical, training.sample.frame[list(self._data.roles.prohibited)]
        frame = frame if self._typical is None else frame.iloc[self._typical]
        self._group_edges = {name: edges for name, column in frame.items() if (edges := group_edges(column))}
        self.odds_factor = odds_factor(training, study.long_run_default_rate)

    def grades(self, fit: Fit) -> dict[str, float]:
        return rating_scale(self._study.grades, self._data.outcome.pds(times_odds(fit.train, self.odds_factor)))

    def ready_to_score(self, fit: Fit, cutoff: float | None, grades: dict[str, float], area: Estimated) -> Model:
        model, study, data = fit.model, self._study, self._data
        outcome, on_training = model.record.outcome, times_odds(fit.train, self.odds_factor)
        for name in set(model.columns) - self._histograms.keys():
            column = self._training_rows.column(name)
            column = column if self._typical is None else column.take(self._typical)
            self._remainders[name], self._histograms[name] = Remainder.of(column), Histogram.of(column)
        profile = Profile(
            rows_by_grade=tuple(
                np.bincount(grade_places(grades, outcome.pds(on_training)), minlength=len(grades)).tolist()
            ),
            group_edges=self._group_edges,
            score=Histogram.of(as_column(on_training)),
            columns={name: self._histograms[name] for name in model.columns},
            remainders={name: one for name in model.columns if (one := self._remainders[name])},
            approval_rate=1 - declined(on_training, cutoff or 0.0, outcome.event_is).mean(),
            auc=area.value,
            auc_std_error=np.nan_to_num(area.std_error, nan=1.0),
        )
        scale = study.points or (PointsScale() if model.woe_tables() else None)
        groups = {
            name: used
            for name, members in data.roles.reason_groups.items()
            if (used := tuple(column for column in members if column in model.columns))
        }
        return model.changed(
            odds_factor=self.odds_factor,
            cutoff=cutoff,
            grades=grades,
            points=scale and scale.model_copy(update={"whole": model.record.whole_points is not None}),
            reasons={
                name: wording for name, wording in data.roles.reasons.items() if name in (*model.columns, *groups)
            },
            reason_groups=groups,
            profile=profile,
            file_format=data.file_format.model_copy(
                update={"types": {name: data.file_format.types[name] for name in model.columns}}
            ),
        )
