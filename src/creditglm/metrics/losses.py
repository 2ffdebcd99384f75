"""Proper scoring rules: lower is better, and the true probabilities do best."""

import numpy as np

from creditglm.arrays import Floats
from creditglm.metrics.normal import Estimated
from creditglm.metrics.scored import Scored

_LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn, so that one sure mistake stays finite


def brier(scored: Scored) -> float:
    return scored.mean((scored.probability - scored.event) ** 2)


def log_loss(scored: Scored) -> float:
    return scored.mean(_log_losses(scored))


def log_loss_difference(one: Scored, other: Scored) -> Estimated:
    """Paired, for two models on the same rows."""
    return _mean_with_error(one, _log_losses(one) - _log_losses(other))


def brier_difference(one: Scored, other: Scored) -> Estimated:
    return _mean_with_error(one, (one.probability - one.event) ** 2 - (other.probability - other.event) ** 2)


def _log_losses(scored: Scored) -> Floats:
    of_outcome = np.where(scored.event, scored.probability, 1 - scored.probability)
    return -np.log(np.maximum(of_outcome, _LEAST_PROBABILITY))


def _mean_with_error(scored: Scored, values: Floats) -> Estimated:
    mean = scored.mean(values)
    spread = scored.squared_weights @ (values - mean) ** 2 / scored.weights.sum() ** 2
    variance = spread * len(values) / (len(values) - 1)
    return Estimated(mean, float(np.sqrt(variance)))
