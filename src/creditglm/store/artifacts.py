"""The files of a training run, by name, and how they are read back."""

import io

import pandas as pd
from mlflow.entities import Run

from creditglm.models.model import Model
from creditglm.models.record import MODEL_FILE
from creditglm.store.client import Store

MODEL_FOLDER = "model"
MODEL = f"{MODEL_FOLDER}/{MODEL_FILE}"
FOOTPRINT, GATES, LEADERBOARD = "training_footprint.json", "gates.json", "leaderboard.csv"
REPORT, STUDY, SUITE = "report.html", "study.yaml", "suite.json"


def leaderboard_of(store: Store, training: Run) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(store.artifact(training.info.run_id, LEADERBOARD)), index_col=0)


def model_of(store: Store, variant: Run) -> Model:
    return Model.from_json(store.artifact(variant.info.run_id, MODEL), f"The model of {variant.info.run_name}")
