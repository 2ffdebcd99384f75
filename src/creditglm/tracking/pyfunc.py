"""A model as MLflow loads and serves it. Stored models name this module, so it must keep its name."""

import sys
from typing import Any, Self

import pandas as pd

from creditglm.data.tables.text import blank_spellings
from creditglm.errors import CreditGLMError
from creditglm.models.model import Model


class Scorer:
    """`model` may be replaced while requests are being answered."""

    def __init__(self, model: Model, is_served: bool) -> None:
        self.model, self._is_served = model, is_served
        if is_served:
            self._read_csv_as_text()

    @classmethod
    def of_file(cls, path: str) -> Self:
        return cls(Model.read(path), is_served="mlflow.pyfunc.scoring_server.app" in sys.modules)

    def predict(self, applicants: Any, params: object = None) -> pd.DataFrame:
        is_one = isinstance(applicants, dict) and not any(map(pd.api.types.is_list_like, applicants.values()))
        model = self.model
        try:
            scores = model.score(pd.DataFrame([applicants] if is_one else applicants))
        except CreditGLMError as refusal:
            if not self._is_served:
                raise
            from mlflow.exceptions import MlflowException  # the server answers with the text of no other error

            raise MlflowException.invalid_parameter_value(str(refusal)) from None
        if version := getattr(model, "version", None):
            scores["model_version"] = version
        # The server would write NaN, which is not JSON.
        return scores.astype(object).where(scores.notna(), None) if self._is_served else scores

    def _read_csv_as_text(self) -> None:
        """MLflow's server would make 1 of 01 and a blank of None. Having no setting, it gets another reader."""
        from mlflow.exceptions import MlflowException
        from mlflow.pyfunc import scoring_server

        def parse_csv_input(csv_input: Any, schema: object = None) -> pd.DataFrame:
            blanks = blank_spellings(self.model.record.file_format.reading).to_pylist()
            try:
                return pd.read_csv(
                    csv_input, dtype=str, keep_default_na=False, na_values=blanks, skip_blank_lines=False
                )
            except ValueError:
                raise MlflowException.invalid_parameter_value("The body is not CSV with a header row.") from None

        scoring_server.parse_csv_input = parse_csv_input


_load_pyfunc = Scorer.of_file
