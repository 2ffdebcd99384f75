"""The metrics that every variant gets, out of fold and on the test rows. A new one is a line in `METRICS`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from creditglm.metrics.discrimination import auc, auc_difference, average_precision, ks, ks_difference
from creditglm.metrics.losses import brier, brier_difference, log_loss, log_loss_difference
from creditglm.metrics.normal import Estimated
from creditglm.metrics.scored import Scored


@dataclass(frozen=True)
class Metric:
    heading: str
    style: str
    higher_is_better: bool
    compute: Callable[[Scored], float | Estimated]  # an estimate is from 0 to 1, and comes with its interval
    difference: Callable[[Scored, Scored], Estimated] = auc_difference  # the paired test of two variants
    rescaled: Callable[[float], float] = float


METRICS = {
    "log_loss": Metric("log loss", "{:.4f}", False, log_loss, log_loss_difference),
    "brier": Metric("Brier", "{:.4f}", False, brier, brier_difference),
    "auc": Metric("AUC", "{:.4f}", True, auc),
    "gini": Metric("Gini", "{:.3f}", True, auc, rescaled=lambda area: 2 * area - 1),
    "ks": Metric("KS", "{:.4f}", True, ks, ks_difference),
    "average_precision": Metric("average precision", "{:.4f}", True, average_precision),
}


def measure(scored: Scored) -> dict[str, float]:
    found = {compute: compute(scored) for compute in {metric.compute for metric in METRICS.values()}}
    values: dict[str, float] = {}
    for name, metric in METRICS.items():
        if isinstance(one := found[metric.compute], Estimated):
            lower, upper = np.clip([one.lower, one.upper], 0, 1)
            figures = {name: one.value, f"{name}_lower": lower, f"{name}_upper": upper}
        else:
            figures = {name: one}
        values |= {key: metric.rescaled(figure) for key, figure in figures.items()}
    return values
