"""MLflow's own tools, used on a copy of a workspace, cannot harm the original."""

import shutil
import tarfile

import pytest
from mlflow import MlflowClient

from support import DATA, cli, mlflow_gc, store_of


def client_of(study):
    """MLflow's alone, so that creditglm does not put the copy's paths right."""
    return MlflowClient(f"sqlite:///{study.parent}/.creditglm/mlflow.db")


def files_of(study):
    root = study.parent / ".creditglm" / "artifacts"
    return {path.relative_to(root) for path in root.rglob("*") if path.is_file()}


def delete_runs_and_models(client):
    experiment = client.get_experiment_by_name("book").experiment_id
    for run in client.search_runs([experiment]):
        client.delete_run(run.info.run_id)
    for model in client.search_logged_models([experiment]):
        client.delete_logged_model(model.model_id)


def delete_experiment(client):
    client.delete_experiment(client.get_experiment_by_name("book").experiment_id)


@pytest.mark.parametrize("delete", [delete_runs_and_models, delete_experiment])
@pytest.mark.parametrize("when", ["before the copy", "in the copy"])
def test_tidying_a_copy_removes_its_own_files_and_not_the_originals(trained, tmp_path, delete, when):
    original = trained.parent.rename(tmp_path / "it's here") / trained.name
    cli("history", original)
    before = files_of(original)
    if when == "before the copy":
        delete(client_of(original))
    copy = shutil.copytree(original.parent, tmp_path / "copy") / original.name
    if when == "in the copy":
        delete(client_of(copy))

    mlflow_gc(client_of(copy).tracking_uri)
    cli("history", copy)
    cli("history", original)
    assert files_of(original) == before
    assert files_of(copy) == {path for path in before if path.parts[0] == "book.approvals"} != before


def test_what_is_restored_has_its_files_again(trained):
    store = store_of(trained)
    client, run_id = store.client, store.latest_training_run().info.run_id
    [model] = client.search_logged_models([store.experiment_id])
    location = client.get_run(run_id).info.artifact_uri
    client.delete_run(run_id)
    assert b"variant" in store_of(trained).artifact(run_id, "leaderboard.csv")
    client.delete_experiment(store.experiment_id)
    client.restore_experiment(store.experiment_id)
    assert client.get_run(run_id).info.artifact_uri == location
    assert client.get_logged_model(model.model_id).artifact_location == model.artifact_location


def test_files_that_a_version_is_loaded_from_outlast_their_run(trained):
    store = store_of(trained)
    run = store.variant_run(store.latest_training_run(), "small-logit").info
    store.client.create_registered_model("by hand")
    store.client.create_model_version("by hand", f"{run.artifact_uri}/model")
    store.client.delete_run(run.run_id)
    mlflow_gc(store.uri)
    cli("history", trained)
    assert any(run.run_id in path.parts for path in files_of(trained))

    store.client.delete_registered_model("by hand")
    cli("history", trained)
    assert not any(run.run_id in path.parts for path in files_of(trained))


def test_runs_that_were_deleted_under_an_earlier_release_are_as_safe(tmp_path):
    with tarfile.open(DATA / "release_0_2" / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path / "original", filter="data")
    original = tmp_path / "original" / "study.yaml"
    client = client_of(original)
    for run in client.search_runs([one.experiment_id for one in client.search_experiments()], "tags.winner != ''"):
        client.delete_run(run.info.run_id)
    cli("history", original)
    before = files_of(original)

    copy = shutil.copytree(original.parent, tmp_path / "copy") / original.name
    mlflow_gc(client_of(copy).tracking_uri)
    cli("history", copy)
    assert files_of(copy) < files_of(original) == before
