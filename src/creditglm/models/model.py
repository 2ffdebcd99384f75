"""A model as it is stored and scored."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import Factor
from creditglm.data.target import of_default
from creditglm.errors import FitError, StoreError, StudyError, UnscoredRowsWarning, counted
from creditglm.features.faults import Fault
from creditglm.features.rows import EncodedRows
from creditglm.metrics.grades import grade_places
from creditglm.metrics.normal import normal_quantile, two_sided_p
from creditglm.metrics.scored import times_odds
from creditglm.models.collinearity import variance_inflation
from creditglm.models.predictor import Predictor, filled_columns, linear_predictor, scale_faults, statuses, texts
from creditglm.models.record import FORMAT_VERSION, ModelRecord
from creditglm.models.summary import Summary, summarise
from creditglm.scoring.reasons import reason_codes
from creditglm.scoring.scorecard import points_of, points_table, woe_tables
from creditglm.solver.links import LINKS

_NEED_ROWS = ("compare", "cross_table", "deviance_residuals", "fitted_values", "marginal_effects", "term_tests")
Applicants: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, object]  # a table, or one applicant


class Model:
    def __init__(self, record: ModelRecord) -> None:
        self.record = record
        self.link = LINKS[record.link]

    @staticmethod
    def read(path: str | Path) -> "Model":
        """Open a model's JSON file."""
        try:
            return Model.from_json(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise StoreError(f"{path} cannot be read: {error.strerror}. Check the path.") from None

    @staticmethod
    def from_json(content: str | bytes, place: str) -> "Model":
        """A file whose parts do not fit together is refused here, by scoring made-up rows that have every level."""
        model = Model(ModelRecord.from_json(content, place))
        codings = model.record.encoding.columns
        values = {
            name: one.levels if one.kind == "categorical" else (0.0, 1.0, np.nan) for name, one in codings.items()
        }
        rows = max(map(len, values.values()), default=1)
        trial = pd.DataFrame({name: np.resize(np.array(some), rows) for name, some in values.items()}, range(rows))
        try:
            model.scores(model.encode(trial), cutoff=float(model.record.outcome.event_is == "good"))
            model.woe_tables()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise StoreError(
                f"{place} is damaged: its parts do not fit together. Restore it, or train again."
            ) from None
        return model

    def to_json(self) -> str:
        """The model's file. One that was read in an earlier format is written in that format."""
        return self.record.model_dump_json(indent=1, exclude_unset=self.record.format_version < FORMAT_VERSION)

    def agrees_with(self, other: "Model") -> bool:
        """Whether two fits differ by rounding alone."""
        facts = [
            (one.record.statistics.rows, one.params.index.tolist(), one.record.cutoff is None) for one in (self, other)
        ]
        if facts[0] != facts[1] or not np.isclose(self.record.cutoff or 0, other.record.cutoff or 0, atol=0):
            return False
        scale = self.bse.fillna(self.params.abs() + 1e-3).fillna(0).to_numpy()
        return bool((np.abs(self.beta - other.beta) <= 1e-4 * scale).all())

    def changed(self, **fields: object) -> "Model":
        return Model(self.record.model_copy(update=fields))

    @property
    def params(self) -> pd.Series:
        """The estimates by R's names; NaN where aliased."""
        return self._by_term([entry.estimate for entry in self.record.coefficients])

    @property
    def bse(self) -> pd.Series:
        return self._by_term([entry.std_error for entry in self.record.coefficients])

    @property
    def metrics(self) -> dict[str, float]:
        """Deviances, information criteria, the test against the null model, and each pseudo R²."""
        return self.record.statistics.metrics()

    @property
    def deviance(self) -> float:
        return self.record.statistics.residual_deviance

    @property
    def null_deviance(self) -> float:
        return self.record.statistics.null_deviance

    @property
    def aic(self) -> float:
        return self.metrics["aic"]

    @property
    def bic(self) -> float:
        return self.metrics["bic"]

    @property
    def columns(self) -> list[str]:
        """What an applicant's row must have."""
        return list(self.record.layout.columns)

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates with Wald tests and intervals, and odds ratios under the logit link."""
        table = pd.DataFrame({"estimate": self.params, "std_error": self.bse})
        table["z"] = table["estimate"] / table["std_error"]
        table["p_value"] = two_sided_p(table["z"])
        margin = normal_quantile(level) * table["std_error"]
        table["lower"], table["upper"] = table["estimate"] - margin, table["estimate"] + margin
        if self.record.link == "logit":
            with np.errstate(over="ignore"):
                odds_ratios = np.exp(table[["estimate", "lower", "upper"]].to_numpy())
            table[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]] = odds_ratios
        return table

    def summary(self) -> Summary:
        return summarise(self.record, self.coefficient_table())

    def vif(self) -> pd.DataFrame:
        """Generalised variance inflation factors, one for each term."""
        return variance_inflation(self.record.layout, self.params.notna().to_numpy(), self.covariance_root)

    def encode(self, applicants: Applicants, extrapolating: bool = False) -> EncodedRows:
        if not isinstance(applicants, pd.DataFrame):
            applicants = pd.DataFrame([dict(applicants)])
        return EncodedRows(applicants, self.record.encoding, extrapolating)

    def predictor(self, rows: EncodedRows, faults: Sequence[Fault] = ()) -> Predictor:
        return linear_predictor(self.record.layout, self.beta, rows, faults)

    def probability(self, eta: Floats) -> Floats:
        return times_odds(self.link.probability(eta), self.record.odds_factor)

    def probabilities(self, rows: EncodedRows) -> Floats:
        """NaN where a row cannot be scored."""
        return self.probability(self.predictor(rows).eta)

    def predict(self, applicants: Applicants) -> pd.Series:
        """The probability of the event. A row that cannot be scored gets NaN, and `score` says why.

        A fit from `glm` extrapolates here, as R's does. A model from a run scores only the rows that `score` does.
        """
        rows = self.encode(applicants, self.record.extrapolates)
        probability = self.probability(self._warning_of_faults(rows).eta)
        return pd.Series(probability, index=rows.frame.index, name="probability", copy=False)

    def predict_proba(self, applicants: Applicants) -> Floats:
        """Two columns, as in scikit-learn: the other outcome, then the event."""
        probability = self.predict(applicants).to_numpy()
        return np.column_stack([1 - probability, probability])

    def classify(self, applicants: Applicants, cutoff: float | None = None) -> pd.Series:
        """1 where the probability of the event is strictly above the cutoff, and 0 where it is not."""
        probability = self.predict(applicants)
        return (probability > self._cutoff(cutoff)).astype("Int8").mask(probability.isna()).rename("label")

    def predict_interval(self, applicants: Applicants, level: float = 0.95) -> pd.DataFrame:
        """The probability with its Wald interval, which is made on the scale of the link."""
        rows = self.encode(applicants, self.record.extrapolates)
        predictor, root = self._warning_of_faults(rows), self.covariance_root
        matrix = predictor.design.to_sparse()
        margin = np.empty(len(rows))
        for start in range(0, len(rows), step := 2_000_000 // len(root)):
            margin[start : start + step] = np.linalg.norm(matrix[start : start + step] @ root, axis=1)
        margin *= normal_quantile(level)
        etas = {"probability": predictor.eta, "lower": predictor.eta - margin, "upper": predictor.eta + margin}
        return pd.DataFrame({name: self.probability(eta) for name, eta in etas.items()}, rows.frame.index)

    def score(
        self, applicants: Applicants, cutoff: float | None = None, accept_scale: Iterable[str] = ()
    ) -> pd.DataFrame:
        """One row out for each row in: probability and status; and decision, grade, points and reasons if set.

        A row gets no probability if it has a level, a blank or a far-out number unlike any in training. A model from a
        run scores no row if a whole column is on another scale than in training, unless `accept_scale` names it.
        """
        rows = self.encode(applicants)
        scores = self.scores(rows, cutoff, self._scale_faults(rows, accept_scale))
        columns = {name: texts(one) if isinstance(one, Factor) else one for name, one in scores.items()}
        return pd.DataFrame(columns, index=rows.frame.index)

    def scores(
        self, rows: EncodedRows, cutoff: float | None = None, faults: Sequence[Fault] = ()
    ) -> dict[str, Floats | Factor]:
        """The columns of `score`. A code of -1 is a blank."""
        record, predictor = self.record, self.predictor(rows, faults)
        probability = self.probability(predictor.eta)
        scores: dict[str, Floats | Factor] = {"probability": probability}
        unscored, reasons = np.isnan(probability), {}
        if cutoff is not None or record.cutoff is not None:
            scores["decision"] = decisions = self.decisions(probability, cutoff)
            declined = decisions.is_level("decline")
            wordings = tuple(record.reasons.get(column, column) for column in record.layout.columns)
            ranked = reason_codes(record, self.beta, predictor.design, rows, np.flatnonzero(declined))
            reasons = {f"reason_{rank}": Factor(codes, wordings) for rank, codes in enumerate(ranked, start=1)}
        if record.grades:
            places = grade_places(record.grades, self.pds(probability))
            scores["rating_grade"] = Factor(np.where(unscored, -1, places), tuple(record.grades))
        if record.points:
            scores["points"] = points_of(self.pds(probability), record.points)
        return {
            **scores,
            **reasons,
            "status": statuses(rows, predictor.faults),
            "filled": filled_columns(rows, unscored),
        }

    def woe_tables(self) -> dict[str, pd.DataFrame]:
        """The bins of each woe() term. A column's information value is the sum of its `iv`."""
        return woe_tables(self.record)

    def points_table(self) -> pd.DataFrame:
        """For a fully binned logit model: the base points, and those of each bin."""
        return points_table(self.record)

    def pds(self, probability: Floats) -> Floats:
        return of_default(probability, self.record.outcome.event_is)

    def decisions(self, probability: Floats, cutoff: float | None = None) -> Factor:
        """With the code -1 where there is no probability."""
        declined = self.declines(probability, self._cutoff(cutoff))
        return Factor(declined.view(np.int8) - np.isnan(probability), ("approve", "decline"))

    def declines(self, probability: Floats, cutoff: float) -> Mask:
        return probability > cutoff if self.record.outcome.event_is == "bad" else probability <= cutoff

    @cached_property
    def beta(self) -> Floats:
        return self.record.beta()

    @cached_property
    def covariance_root(self) -> Floats:
        """The upper triangular R for which R R' is the covariance of the estimates."""
        if self.record.covariance_root is None:
            raise FitError("This model has no covariance: it is penalised, or was too wide to store one.")
        root = np.zeros((len(self.beta), len(self.beta)))
        root[np.triu_indices(len(root))] = np.concatenate(self.record.covariance_root)
        return root

    if not TYPE_CHECKING:  # or any misspelt attribute would pass a type check

        def __getattr__(self, name: str) -> object:
            needs_rows = " It needs the training rows: fit with glm, or use creditglm show." * (name in _NEED_ROWS)
            raise AttributeError(f"This model has no attribute {name!r}.{needs_rows}")

    def __repr__(self) -> str:
        return f"<{self.record.link} model {self.record.formula!r}, deviance {self.deviance:,.2f}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _by_term(self, values: list[float | None]) -> pd.Series:
        terms = pd.Index([entry.term for entry in self.record.coefficients], name="term")
        return pd.Series(np.array(values, dtype=float), index=terms)

    def _cutoff(self, given: float | None) -> float:
        cutoff = self.record.cutoff if given is None else given
        if cutoff is None or not 0 <= cutoff <= 1:
            raise StudyError("Give a cutoff from 0 to 1; only a model from the pipeline has its own.")
        return cutoff

    def _scale_faults(self, rows: EncodedRows, accepted: Iterable[str] = ()) -> list[Fault]:
        """A fit from `glm` is often tried on a grid of values, which is like no book."""
        return [] if self.record.extrapolates else scale_faults(rows, accepted)

    def _warning_of_faults(self, rows: EncodedRows) -> Predictor:
        predictor = self.predictor(rows, self._scale_faults(rows))
        if predictor.faults:
            unscored = counted(np.count_nonzero(np.isnan(predictor.eta)), "row")
            message = f"No probability for {unscored}: {predictor.faults[0].cause}. score() gives each reason."
            warnings.warn(message, UnscoredRowsWarning, stacklevel=3)
        return predictor
