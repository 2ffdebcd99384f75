"""Ctrl-C stops a command or a run, wherever it lands."""

import signal
import subprocess
import sys
import time
import weakref

import pytest

import creditglm
from creditglm.training.stages import Stages
from support import store_of, training_job, write_study

SCRIPT = """
import signal, sys, time, weakref
from creditglm.cli.app import app, main

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores Ctrl-C

@app.command()
def wait():
    weakref.finalize(lambda: None, signal.raise_signal, signal.SIGINT)
    for _ in range(500):
        time.sleep(0.01)

sys.argv[1:] = ["wait"]
main()
"""


def test_an_interrupt_in_a_finalizer_is_not_lost():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (130, "")


@pytest.fixture
def interrupted_study(tmp_path, monkeypatch):
    def split(_):
        weakref.finalize(lambda: None, signal.raise_signal, signal.SIGINT)
        for _ in range(500):
            time.sleep(0.01)
        raise AssertionError("The run went on.")

    monkeypatch.setattr(Stages, "split", property(split))
    return write_study(tmp_path)


def test_nor_in_a_run_from_python(interrupted_study):
    hook = sys.unraisablehook
    with pytest.raises(KeyboardInterrupt):
        creditglm.run(interrupted_study)
    assert sys.unraisablehook is hook
    assert not store_of(interrupted_study).runs("")


def test_nor_in_a_job_that_dagster_runs(interrupted_study):
    result = training_job(interrupted_study).execute_in_process(raise_on_error=False)
    [failure] = result.get_step_failure_events()
    assert failure.event_specific_data.error.cls_name == "DagsterExecutionInterruptedError"
