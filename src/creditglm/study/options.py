"""The choices that the study file and the Python functions share."""

from typing import Literal

from pydantic import Field

from creditglm.frozen import Frozen

Missing = Literal["impute", "drop", "error"]
EventIs = Literal["bad", "good"]
LinkName = Literal["logit", "probit", "cloglog", "cauchit"]
PenaltyName = Literal["l2", "l1", "elasticnet"]
DEFAULT_LINKS: tuple[LinkName, ...] = ("logit", "probit", "cloglog")


class EncodingOptions(Frozen):
    categorical: tuple[str, ...] = ()
    missing: Missing = "impute"
    pool_below: int = Field(0, ge=0)


class Penalty(Frozen):
    """As scikit-learn's LogisticRegression: C times the log loss, plus the penalty."""

    penalty: PenaltyName
    C: float = Field(1.0, gt=0, allow_inf_nan=False)
    l1_ratio: float = Field(0.5, gt=0, lt=1, description="The L1 share of an elastic net.")
    standardize: bool | None = Field(None, description="Scale numeric columns first; the default but for L2.")

    @property
    def l1_share(self) -> float:
        return {"l2": 0.0, "l1": 1.0, "elasticnet": self.l1_ratio}[self.penalty]

    @property
    def scales_columns(self) -> bool:
        return self.penalty != "l2" if self.standardize is None else self.standardize
