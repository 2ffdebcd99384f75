"""A model as MLflow loads and serves it. Stored models name this module, so it must keep its name."""

import platform
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import Model as MlflowModel

from creditglm.models.model import Model
from creditglm.models.record import MODEL_FILE

# creditglm itself is left out: it is not on PyPI, where its name could fetch a stranger's package.
_LIBRARIES = ("mlflow", "numba", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "threadpoolctl")


class _Scorer:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, applicants: Any, params: object = None) -> pd.DataFrame:
        is_one = isinstance(applicants, dict) and not any(map(pd.api.types.is_list_like, applicants.values()))
        scores = self.model.score(pd.DataFrame([applicants] if is_one else applicants))
        # The server would write NaN, which is not JSON.
        return scores.astype(object).where(scores.notna(), None) if _is_serving() else scores


def _is_serving() -> bool:
    return "mlflow.pyfunc.scoring_server.app" in sys.modules


def _load_pyfunc(path: str) -> _Scorer:
    return _Scorer(Model.read(path))


def save_pyfunc(model: Model, folder: Path, run_id: str | None = None) -> None:
    """It has no signature, since every kind would reject or truncate some ordinary input."""
    folder.mkdir(parents=True)
    (folder / MODEL_FILE).write_text(model.to_json(), encoding="utf-8")
    (folder / "requirements.txt").write_text(_requirements())
    described = MlflowModel(artifact_path="model", run_id=run_id, metadata={"columns": model.columns})
    described.add_flavor(
        "python_function",
        loader_module=__name__,
        data=MODEL_FILE,
        python_version=platform.python_version(),
        env={"virtualenv": "python_env.yaml"},
    )
    (folder / "python_env.yaml").write_text(
        f"python: {platform.python_version()}\nbuild_dependencies: [pip]\ndependencies: [-r requirements.txt]\n"
    )
    described.save(str(folder / "MLmodel"))


@cache
def _requirements() -> str:
    return "".join(f"{name}=={metadata.version(name)}\n" for name in _LIBRARIES)
