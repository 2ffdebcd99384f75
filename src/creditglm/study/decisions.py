"""The study's keys about decisions: the cutoff, the money behind it, and what a model must pass."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from creditglm.errors import suggestion
from creditglm.frozen import Frozen
from creditglm.study.data import SourceOrPath
from creditglm.study.options import EventIs, Text

Share = Annotated[float, Field(ge=0, le=1)]
MONTH = r"^\d{4}-(0[1-9]|1[0-2])$"
_PLAIN_RULES = ("youden", "f1", "profit")


class CutoffRule(Frozen):
    """Exactly one of these."""

    best: Literal["youden", "f1", "profit"] | None = None
    at: Share | None = None
    cost_ratio: float | None = Field(
        default=None, gt=0, description="An approved bad loan against a declined good one."
    )
    approval_rate: Share | None = None
    max_bad_rate: Share | None = None
    min_sensitivity: Share | None = None

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one rule, as in {approval_rate: 0.8}.")
        return self

    def __str__(self) -> str:
        [(key, value)] = self.model_dump(exclude_none=True).items()
        return {"best": str(value), "at": "fixed"}.get(key, f"{key} {value}")


def _from_shorthand(value: object) -> object:
    if isinstance(value, str):
        if value not in _PLAIN_RULES:
            others = ", ".join(key for key in CutoffRule.model_fields if key not in ("best", "at"))
            raise ValueError(
                f'"{value}" is neither a number, such as 0.2, nor a rule. {suggestion(value, _PLAIN_RULES)} '
                f"These take a figure, as in {{approval_rate: 0.8}}: {others}."
            )
        return {"best": value}
    return {"at": value} if isinstance(value, int | float) else value


Cutoff = Annotated[
    CutoffRule,
    BeforeValidator(_from_shorthand, json_schema_input_type=Share | Literal["youden", "f1", "profit"] | CutoffRule),
]


class Economics(Frozen):
    """Each is a column, or one number for all loans. `lgd` and `margin` are shares of the exposure."""

    exposure: float | str = 1.0
    lgd: float | str
    margin: float | str

    @field_validator("lgd", "margin")
    @classmethod
    def _is_a_share(cls, value: float | str) -> float | str:
        if isinstance(value, float) and not 0 <= value <= 1.5:
            raise ValueError("this is a share of the exposure. Write 45% as 0.45.")
        return value

    def columns(self) -> list[str]:
        return [value for value in (self.exposure, self.lgd, self.margin) if isinstance(value, str)]


class Grades(Frozen):
    count: int = Field(default=7, ge=2, le=30, description="How many grades to cut from the training PDs.")
    scale: dict[Text, Share] | None = Field(default=None, description="A master scale: each grade's highest PD.")

    @field_validator("scale")
    @classmethod
    def _rises_to_one(cls, scale: dict[str, float] | None) -> dict[str, float] | None:
        bounds = [0.0, *(scale or {"all": 1.0}).values()]
        if bounds[-1] != 1 or any(low >= high for low, high in pairwise(bounds)):
            raise ValueError("list each grade's highest PD in rising order, ending with 1.")
        return scale


class PointsScale(Frozen):
    base_score: FiniteFloat = 600
    base_odds: FiniteFloat = Field(default=50, gt=0, description="Good loans for each bad one, at the base score.")
    to_double: FiniteFloat = Field(default=20, gt=0, description="The points that double the odds.")
    whole: bool = Field(default=False, description="Give each bin of a scorecard whole points, and decide by those.")

    @property
    def per_log_odds(self) -> float:
        return self.to_double / math.log(2)

    @property
    def at_even_odds(self) -> float:
        return self.base_score - self.per_log_odds * math.log(self.base_odds)


class ReasonWording(Frozen):
    """The words of a column's decline reason, for each way in which its value can be wrong."""

    high: str | None = None
    low: str | None = None
    missing: str | None = None
    present: str | None = Field(
        default=None, description="For a number at its safest, where a blank or a code is safer."
    )
    values: dict[Text, str] = Field(default_factory=dict, description="By level or special code.")


class Incumbent(Frozen):
    column: Text
    higher_is: EventIs = Field(description="good for a score, and bad for a PD.")


class Monitoring(Frozen):
    """The figures say what is material. Smaller changes, and those within chance, raise no alert."""

    data: SourceOrPath | None = Field(default=None, description="The new rows that the Dagster asset reads.")
    history: SourceOrPath | None = Field(
        default=None, description="The payment history of those rows, if it is not the one under target.history."
    )
    schedule: str = Field(default="0 6 * * *", description="When it does, as a cron expression.")
    first_month: str = Field(default="2020-01", pattern=MONTH, description="The first of its partitions in Dagster.")
    retrain: bool = Field(default=False, description="Start a training run after an alert.")
    psi: float = Field(default=0.1, gt=0)
    rate_change: float = Field(default=0.05, gt=0, lt=1, description="Of the approval, blank and unscored rates.")
    auc_drop: float = Field(default=0.03, gt=0, lt=1)


class GateRules(Frozen):
    min_auc: float | None = Field(default=None, ge=0.5, le=1)
    calibration_tolerance: float = Field(
        default=1.25, gt=1, description="The factor by which the level or the slope of the PDs may be off."
    )
    champion_p: float = Field(default=0.05, gt=0, lt=1, description="Below this p-value, a lower AUC is significant.")
    min_impact_ratio: float | None = Field(
        default=None, gt=0, le=1, description="For each group of a prohibited column."
    )
    signs: dict[Text, Literal["+", "-"]] = Field(default_factory=dict)
