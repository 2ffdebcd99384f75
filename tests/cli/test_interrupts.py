"""Ctrl-C stops a command, wherever it lands."""

import subprocess
import sys

SCRIPT = """
import signal, sys, time, weakref
from creditglm.cli.app import app, main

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
