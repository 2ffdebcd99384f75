"""Kills, full disks and races, on real processes."""

import json
import os
import resource
import signal
import subprocess

import pytest

import creditglm
from services import CREDITGLM, running, wait_for
from support import book, cli, history, store_of, write_study

pytestmark = pytest.mark.processes
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def assert_recovers(study):
    """No dead run looks finished, and the next one goes all the way to a champion."""
    result, store = creditglm.run(study), store_of(study)
    runs = store.client.search_runs([store.experiment_id], "tags.`creditglm.kind` = 'training'")
    for run in runs:
        assert run.info.status != "RUNNING"
        assert run.info.status != "FINISHED" or "registered_version" in run.data.tags
    assert [version["version"] for version in history(study)["versions"]] == [result.registered_version]
    cli("approve", study, result.registered_version, "--by", "validator", "--reason", "reviewed")
    cli("promote", study, result.registered_version)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
@pytest.mark.parametrize(
    "stage", [".*-dagster", ".*-mlflow.db", "Validating", "Fitting", "Logging", "Writing the report", "registry.lock"]
)
def test_a_first_run_that_is_stopped_leaves_a_working_workspace(tmp_path, stage, stop):
    study = write_study(tmp_path)
    with running([*CREDITGLM, "run", study], start_new_session=True, **PIPES) as process:
        if "." in stage:
            wait_for(lambda: list(tmp_path.glob(f".creditglm/{stage}")), pause=0.005)
        else:
            next(line for line in process.stderr if stage in line)
        os.killpg(process.pid, stop)
        _, errors = process.communicate(timeout=60)
    assert process.returncode != 0 or stage == "registry.lock"
    assert "Traceback" not in errors
    assert_recovers(study)


@pytest.mark.parametrize("kilobytes", [20, 400, 1100])
def test_so_does_a_disk_that_takes_no_more(tmp_path, kilobytes):
    study = write_study(tmp_path, links=["logit", "probit", "cloglog"])

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1024,) * 2)

    done = subprocess.run([*CREDITGLM, "run", study], preexec_fn=limit_file_size, **PIPES)
    assert done.returncode == 1
    assert "space" in done.stderr
    assert "Traceback" not in done.stderr
    assert_recovers(study)


def test_four_first_runs_at_once_and_racing_promotions(tmp_path):
    environment = os.environ | {"CREDITGLM_HOME": str(tmp_path / "home")}
    studies = [
        write_study(tmp_path / str(rows), book(rows).assign(n=range(rows)), id="n", gates={"champion_p": 1e-12})
        for rows in (1500, 1600, 1700, 1800)
    ]

    def all_at_once(commands):
        processes = [
            subprocess.Popen([*CREDITGLM, *map(str, command)], env=environment, **PIPES) for command in commands
        ]
        outputs = [process.communicate() for process in processes]
        assert [process.returncode for process in processes] == [0] * len(processes), outputs
        return [output for output, _ in outputs]

    results = list(map(json.loads, all_at_once(["run", study, "--json"] for study in studies)))
    assert [result["counts"]["rows_read"] for result in results] == [1500, 1600, 1700, 1800]
    assert sorted(result["registered_version"] for result in results) == [1, 2, 3, 4]

    study = studies[-1]
    all_at_once(["approve", study, version, "--by", "validator", "--reason", "reviewed"] for version in (1, 2, 3, 4))
    all_at_once(["promote", study, version] for version in (1, 2, 3, 4))
    record, scoring = all_at_once(
        [["history", study, "--json"], ["score", study, study.with_name("loans.csv"), "-o", tmp_path / "scored.csv"]]
    )
    promoted = [event["version"] for event in json.loads(record)["events"] if event["action"] == "promoted"]
    assert sorted(promoted) == [1, 2, 3, 4]
    assert f"with version {promoted[-1]}" in scoring
