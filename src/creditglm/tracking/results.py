"""Read a finished run back from MLflow."""

import io

import pandas as pd
from mlflow.entities import Run

from creditglm.errors import StoreError, suggestion
from creditglm.models.model import Model
from creditglm.tracking.store import Store

MODEL_PATH = "model/model.json"


def leaderboard(store: Store, run: Run) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(store.artifact(run.info.run_id, "leaderboard.csv")), index_col=0)


def variant_run(store: Store, parent: Run, name: str) -> Run:
    children = f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'"
    runs = {run.info.run_name: run for run in store.client.search_runs([store.experiment_id], children)}
    if name not in runs:
        raise StoreError(f'The latest run has no variant "{name}". {suggestion(name, runs)}')
    if "failure" in runs[name].data.tags:
        raise StoreError(f"{name} could not be fitted: {runs[name].data.tags['failure']}")
    return runs[name]


def model_of(store: Store, run: Run) -> Model:
    return Model.from_json(store.artifact(run.info.run_id, MODEL_PATH), f"The model of {run.info.run_name}")
