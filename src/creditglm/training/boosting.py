"""Gradient boosting on the same columns, to show what a GLM leaves on the table. It is never registered."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.labels import Factor
from creditglm.features.rows import EncodedRows
from creditglm.metrics.discrimination import auc, auc_difference
from creditglm.metrics.losses import log_loss
from creditglm.metrics.normal import Estimated
from creditglm.training.ranking import Comparison

log = logging.getLogger(__name__)
_MOST_LEVELS = 255  # scikit-learn's limit; a column with more is taken as ordered


@dataclass(frozen=True)
class Benchmark:
    auc: float
    log_loss: float
    auc_gain: Estimated  # over the subject, on the test rows


def boosted_benchmark(comparison: Comparison, seed: int) -> Benchmark | None:
    from sklearn.ensemble import HistGradientBoostingClassifier

    log.info("Fitting the boosted benchmark")
    evaluation, subject = comparison.evaluation, comparison.subject
    final, train = evaluation.prepared.final, evaluation.split.train
    columns = sorted(
        {column for result in comparison.ranked if not result.ineligible for column in result.model.columns}
    )
    if not columns:
        return None
    values = [final.sample.rows.column(column).values for column in columns]
    booster = HistGradientBoostingClassifier(
        learning_rate=0.05 if len(train) < 100_000 else 0.15,
        max_iter=500,
        max_leaf_nodes=8 if len(train) < 10_000 else 31,
        early_stopping=bool(min(train.event.sum(), (~train.event).sum()) >= 20),
        categorical_features=[isinstance(one, Factor) and len(one.levels) <= _MOST_LEVELS for one in values],
        random_state=seed,
    )
    booster.fit(_features(final.sample.rows, columns), train.event, sample_weight=train.weights)
    probability = booster.predict_proba(_features(final.unseen, columns)[evaluation.test_rows])[:, 1]
    boosted = replace(subject.sampled_test, probability=probability)
    return Benchmark(auc(boosted).value, log_loss(boosted), auc_difference(boosted, subject.sampled_test))


def _features(rows: EncodedRows, names: list[str]) -> Floats:
    features = np.empty((len(rows), len(names)))
    for place, column in enumerate(map(rows.column, names)):
        features[:, place] = column.values.codes if isinstance(column.values, Factor) else column.values
        if column.blank is not None:
            features[column.blank, place] = np.nan
    features[np.isinf(features)] = np.nan
    return features
