"""From a fit to a model that is ready to score: its recalibration, cutoff, grades, points and profile."""

import numpy as np

from creditglm.metrics.grades import rating_scale
from creditglm.metrics.normal import Estimated
from creditglm.metrics.scored import times_odds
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
        self.odds_factor, train = 1.0, prepared.split.train
        if (wanted := study.long_run_default_rate) is not None:
            sampled = float(np.average(train.bad, weights=train.weights))
            self.odds_factor = (wanted / (1 - wanted) * (1 - sampled) / sampled) ** train.outcome.toward_default

    def ready_to_score(self, fit: Fit, cutoff: float | None, area: Estimated) -> Model:
        model, study, data = fit.model, self._study, self._data
        on_training = times_odds(fit.train, self.odds_factor)
        for name in set(model.columns) - set(self._histograms):
            self._histograms[name] = Histogram.of(self._training_rows.column(name))
            self._remainders[name] = Remainder.of(self._training_rows.column(name))
        profile = Profile(
            score=Histogram.of(as_column(on_training)),
            columns={name: self._histograms[name] for name in model.columns},
            remainders={name: one for name in model.columns if (one := self._remainders[name])},
            approval_rate=1 - model.declines(on_training, cutoff or 0.0).mean(),
            auc=area.value,
            auc_std_error=np.nan_to_num(area.std_error, nan=1.0),
        )
        return model.changed(
            odds_factor=self.odds_factor,
            cutoff=cutoff,
            grades=rating_scale(study.grades, model.pds(on_training)),
            points=study.points or (PointsScale() if model.woe_tables() else None),
            reasons={name: wording for name, wording in data.roles.reasons.items() if name in model.columns},
            profile=profile,
            file_format=data.file_format.model_copy(
                update={"types": {name: data.file_format.types[name] for name in model.columns}}
            ),
        )
