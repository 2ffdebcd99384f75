"""MLflow's own tools, used on a copy of a workspace, cannot harm the original."""

import shutil
import subprocess
import sys

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

import creditglm
from support import cli, write_study


def test_tidying_a_copy_leaves_the_originals_files(tmp_path):
    original = write_study(tmp_path / "it's here")
    run_id = creditglm.run(original).mlflow_run_id
    copy = shutil.copytree(original.parent, tmp_path / "copy") / original.name
    uri = f"sqlite:///{copy.parent}/.creditglm/mlflow.db"
    client = MlflowClient(uri)
    with pytest.raises(MlflowException, match="was copied or moved"):
        client.delete_run(run_id)
    with pytest.raises(MlflowException, match="was copied or moved"):
        client.delete_experiment(client.get_run(run_id).info.experiment_id)

    cli("history", copy)
    client.delete_run(run_id)
    tidy = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", uri, "--tracking-uri", uri]
    subprocess.run(tidy, check=True)
    assert [len(list(study.parent.rglob("leaderboard.csv"))) for study in (original, copy)] == [1, 0]
