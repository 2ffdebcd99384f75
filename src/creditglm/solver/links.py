"""The four links, worked in logarithms so that both tails keep their digits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from creditglm.arrays import Floats
from creditglm.errors import StudyError, suggestion

Logs = tuple[Floats, Floats, Floats]
_LARGEST_EXPONENT = 600.0


@dataclass(frozen=True)
class Link:
    """With F the inverse link and f its derivative, as functions of the linear predictor."""

    name: str
    probability: Callable[[Floats], Floats]  # F
    predictor: Callable[[Floats], Floats]  # the inverse of F
    logs: Callable[[Floats], Logs]  # log F, log(1 - F), log f
    density_slope: Callable[[Floats], Floats]  # f' / f

    def __reduce__(self) -> tuple[object, ...]:
        return link_named, (self.name,)

    def density(self, eta: Floats) -> Floats:
        return np.exp(self.logs(eta)[2])


def _logit_logs(eta: Floats) -> Logs:
    shared = np.log1p(np.exp(-np.abs(eta)))
    log_p = np.minimum(eta, 0) - shared
    log_q = np.minimum(-eta, 0) - shared
    return log_p, log_q, log_p + log_q


def _probit_logs(eta: Floats) -> Logs:
    # One erfcx serves both tails, and is several times quicker than two calls of log_ndtr.
    exponent = -0.5 * eta * eta
    smaller = np.log(0.5 * special.erfcx(np.abs(eta) * np.sqrt(0.5))) + exponent
    larger = np.log1p(-np.exp(smaller))
    below = eta < 0
    return (np.where(below, smaller, larger), np.where(below, larger, smaller), exponent - np.log(2 * np.pi) / 2)


def _hazard(eta: Floats) -> Floats:
    return np.exp(np.clip(eta, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def _cloglog_logs(eta: Floats) -> Logs:
    hazard = _hazard(eta)
    clipped_off = np.minimum(eta + _LARGEST_EXPONENT, 0)
    return np.log(-np.expm1(-hazard)) + clipped_off, -hazard, eta - hazard


def _cauchit_probability(eta: Floats) -> Floats:
    return np.arctan2(1, -eta) / np.pi


def _cauchit_logs(eta: Floats) -> Logs:
    log_density = -np.log(np.pi) - np.log1p(eta * eta)
    return np.log(_cauchit_probability(eta)), np.log(_cauchit_probability(-eta)), log_density


LINKS = {
    link.name: link
    for link in (
        Link("logit", special.expit, special.logit, _logit_logs, lambda eta: -np.tanh(eta / 2)),
        Link("probit", special.ndtr, special.ndtri, _probit_logs, np.negative),
        Link(
            "cloglog",
            lambda eta: -np.expm1(-_hazard(eta)),
            lambda p: np.log(-np.log1p(-p)),
            _cloglog_logs,
            lambda eta: 1 - _hazard(eta),
        ),
        Link(
            "cauchit",
            _cauchit_probability,
            lambda p: np.tan(np.pi * (p - 0.5)),
            _cauchit_logs,
            lambda eta: -2 * eta / (1 + eta * eta),
        ),
    )
}


def link_named(name: str) -> Link:
    if name not in LINKS:
        raise StudyError(f'There is no link "{name}". {suggestion(name, LINKS)}')
    return LINKS[name]
