"""The stored form of a model: versioned JSON with coefficients and encoding, and no borrower's row."""

import json
from typing import Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from creditglm.arrays import Floats, Mask
from creditglm.data.target import Outcome
from creditglm.errors import StoreError
from creditglm.features.layout import Layout
from creditglm.features.rows import Encoding
from creditglm.frozen import Frozen
from creditglm.metrics.stability import Profile
from creditglm.models.smooth_terms import SmoothSummary, smooth_terms
from creditglm.models.statistics import FitStatistics
from creditglm.scoring.whole_points import WholePoints
from creditglm.solver.estimate import Estimator
from creditglm.study.decisions import PointsScale, ReasonWording
from creditglm.study.options import FileFormat, LinkName

FORMAT_VERSION = 3  # a key that an earlier version lacks has a default under which such a model scores as it did
MODEL_FILE = "model.json"
MOST_COLUMNS_WITH_COVARIANCE = 500  # beyond this it would be most of the file


class Coefficient(Frozen):
    term: str
    estimate: float | None = Field(allow_inf_nan=False)  # none if aliased
    std_error: float | None


class Separated(Frozen):
    """Why a fit is bias-reduced."""

    complete: bool
    rows: int
    terms: tuple[str, ...]
    coefficients: tuple[str, ...]


class Choice(Frozen):
    """What selection made of a column."""

    column: str
    step: int | None = None  # its place in the order of entry, if it was chosen
    gain: float | None = None  # the fall in the deviance that it brings, beside the chosen columns
    why_not: str | None = None


class ModelRecord(Frozen):
    format: Literal["creditglm-model"] = "creditglm-model"
    format_version: int = FORMAT_VERSION
    formula: str
    link: LinkName
    estimator: Estimator
    outcome: Outcome
    odds_factor: float = Field(default=1.0, gt=0, allow_inf_nan=False)  # recalibrates to a long-run default rate
    extrapolates: bool = False  # in `predict`, as R does; `score` never does
    cutoff: float | None = Field(default=None, ge=0, le=1)
    grades: dict[str, float] | None = None  # each grade's highest PD
    points: PointsScale | None = None
    whole_points: WholePoints | None = None  # with these, probabilities come from the rounded card
    reasons: dict[str, str | ReasonWording] = Field(default_factory=dict)  # wordings, by column or by reason group
    reason_groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # columns that give one reason together
    baseline: dict[str, float]  # each column's mean effect in training, from which reasons are measured
    counted_with: dict[str, str] = Field(default_factory=dict)  # format 2 has its groups so: each member with the first
    profile: Profile | None = None
    file_format: FileFormat = FileFormat()
    coefficients: tuple[Coefficient, ...]
    statistics: FitStatistics
    separated: Separated | None = None
    smooths: tuple[SmoothSummary, ...] = ()  # the strongest first
    selection: tuple[Choice, ...] = ()  # the chosen first
    encoding: Encoding
    layout: Layout
    covariance_root: list[list[float]] | None = None  # each row from its diagonal on

    @model_validator(mode="after")
    def _one_coefficient_a_column(self) -> Self:
        if len(self.coefficients) != self.layout.width:
            raise ValueError("the coefficients do not match the terms")
        return self

    def beta(self) -> Floats:
        """The estimates, with zero where aliased."""
        return np.array([entry.estimate or 0.0 for entry in self.coefficients])

    def groups_of_columns(self) -> dict[str, tuple[str, ...]]:
        """Return the reason groups by name, whichever format stored them."""
        groups = dict(self.reason_groups)
        for member, first in self.counted_with.items():
            groups[first] = (*groups.get(first, (first,)), member)
        return groups

    def is_ordinary(self) -> Mask:
        """For each coefficient, whether it can be read by itself, as those of a smooth term cannot."""
        ordinary = np.ones(len(self.coefficients), dtype=bool)
        for term in smooth_terms(self.layout, self.encoding) if self.smooths else ():
            ordinary[term.span] = False
        return ordinary

    @classmethod
    def from_json(cls, text: str | bytes, place: str) -> Self:
        try:
            content = json.loads(text)
            version = content.get("format_version") if isinstance(content, dict) else None
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise StoreError(
                    f"{place} has model format {version}, and this creditglm reads up to {FORMAT_VERSION}. "
                    "Upgrade creditglm."
                )
            return cls.model_validate(content)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            cause = f"{'.'.join(map(str, error['loc']))}: {error['msg']}"
        except json.JSONDecodeError, UnicodeDecodeError, RecursionError:
            cause = "it is not JSON"
        raise StoreError(f"{place} is not a creditglm model ({cause}). Restore it, or train again.")
