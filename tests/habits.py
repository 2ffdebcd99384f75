"""What people do by hand in MLflow's registry. Each is tried on a workspace's own store, and on a shared server."""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import mlflow
import pytest

import creditglm
from creditglm.registry.registry import Registry
from support import book, cli, history, make_champion, mlflow_gc, store_of, write_study

WHY = ("--by", "validator", "--reason", "reviewed")


def two_versions(folder, name="book"):
    """Version 1 is the champion, and the better version 2 awaits approval."""
    for formula in ("default ~ rate", "default ~ rate + age + grade"):
        creditglm.run(study := write_study(folder, book(2000), name=name, formulas={"a": formula}))
    make_champion(study)
    return study


def opened(study):
    registry = Registry(store := store_of(study))
    return registry, store.client, store.study.name


def champion_alias(client, name):
    return int(client.get_model_version_by_alias(name, "champion").version)


def alias_on_an_unapproved_version(study):
    registry, client, name = opened(study)
    client.set_registered_model_alias(name, "champion", "2")
    command = [
        sys.executable,
        "-m",
        "creditglm",
        "score",
        study,
        study.with_name("loans.csv"),
        "-o",
        study.with_name("x.csv"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "with version 1" in done.stdout
    assert "is on version 2, but version 1 is the champion on record" in done.stderr

    assert "taken off again" in registry.settle()[0]
    assert champion_alias(client, name) == 1
    assert "is awaiting approval. Approve it first" in client.get_model_version(name, "2").description
    assert registry.settle() == []
    cli("approve", study, 2, *WHY)
    assert "taken off" not in client.get_model_version(name, "2").description

    client.delete_registered_model_alias(name, "champion")
    assert registry.settle() == ["The alias champion is back on version 1."]


def alias_on_an_approved_version(study):
    registry, client, name = opened(study)
    cli("approve", study, 2, *WHY)
    client.set_registered_model_alias(name, "champion", "2")
    registry.settle()
    *_, redone, promoted = history(study)["events"]
    assert (redone["action"], promoted["action"], "made in MLflow" in promoted["reason"]) == (
        "gates redone",
        "promoted",
        True,
    )
    assert creditglm.load(study).version == champion_alias(client, name) == 2

    client.set_registered_model_alias(name, "champion", "1")  # approved, but worse than the champion
    registry.settle()
    assert creditglm.load(study).version == champion_alias(client, name) == 2
    assert "has not passed its gates" in client.get_model_version(name, "1").description


def edited_tags_and_a_copy(study):
    registry, client, name = opened(study)
    client.delete_registered_model_tag(name, "creditglm.record_run_id")
    assert creditglm.load(study).version == 1
    assert "creditglm.record_run_id" in client.get_registered_model(name).tags

    client.set_model_version_tag(name, "2", "status", "approved")
    client.set_model_version_tag(name, "2", "approval", "by me")
    client.update_model_version(name, "2", "Ask the data team about ages.")
    copies = [client.copy_model_version(f"models:/{name}/1", target) for target in (f"{name}-live", name)]
    assert len(registry.settle()) == 3
    second = client.get_model_version(name, "2")
    assert (second.tags["status"], "approval" in second.tags) == ("awaiting approval", False)
    assert second.description.startswith("**Version 2 (a-logit) is awaiting approval")
    assert second.description.endswith("Ask the data team about ages.")
    for copy in (client.get_model_version(one.name, one.version) for one in copies):
        assert (copy.tags["status"].startswith("not ours"), "approval" in copy.tags) == (True, False)
        assert "copy of version 1" in copy.description
    assert registry.settle() == []


def descriptions_tell_the_story(study):
    _, client, name = opened(study)
    make_champion(study, 2)
    cli("rollback", study, "--by", "night shift", "--reason", "see [this](http://x.test) <b>")
    pages = [client.get_registered_model(name), *(client.get_model_version(name, one) for one in "12")]
    for page, number in zip(pages, "112", strict=True):
        assert r"rolled back to version 1 by night shift: see \[this\](http\://x.test) &lt;b&gt;" in page.description
        assert f"/artifacts/version-{number}/report.html" in page.description
    assert "creditglm score study.yaml" in pages[0].description
    assert "creditglm promote study.yaml 2" in pages[2].description


def the_champion_loads_without_its_runs_and_without_creditglm(study):
    _, client, name = opened(study)
    store, applicant = store_of(study), {"rate": 12.5}
    for run in store.runs(""):
        client.delete_run(run.info.run_id)
    if not store.is_server:
        mlflow_gc(store.uri)
        cli("history", study)  # which removes the files
    with tempfile.TemporaryDirectory() as folder:
        source = client.get_model_version_download_uri(name, str(champion_alias(client, name)))
        files = Path(mlflow.artifacts.download_artifacts(source, dst_path=folder, tracking_uri=store.uri))
        assert all("creditglm" not in (files / one).read_text() for one in ("requirements.txt", "conda.yaml"))
    # Without site's start-up files, an editable install is not found. Nor is what the requirements leave out.
    script = f"""
import importlib.util, sys
sys.path.append({sysconfig.get_path("purelib")!r})
if importlib.util.find_spec("creditglm"):
    sys.exit(77)
absent = "dagster great_expectations statsmodels ruamel typer clevercsv python_calamine sqlglot xlsxwriter fsspec"
sys.modules.update(dict.fromkeys(absent.split()))
import mlflow
mlflow.set_tracking_uri({store.uri!r})
print(mlflow.pyfunc.load_model("models:/{name}@champion").predict({applicant})["probability"].item())
"""
    done = subprocess.run([sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True, cwd=study.parent)
    if done.returncode == 77:
        pytest.skip("creditglm is installed among the libraries")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == creditglm.load(study).predict(applicant).item()


ALL = [
    alias_on_an_unapproved_version,
    alias_on_an_approved_version,
    edited_tags_and_a_copy,
    descriptions_tell_the_story,
    the_champion_loads_without_its_runs_and_without_creditglm,
]
