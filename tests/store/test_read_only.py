"""Scoring needs to write nothing but its output."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import creditglm
from services import CREDITGLM
from support import history

pytestmark = pytest.mark.processes


def bound_by_permissions():
    """Root may write anywhere, unless it gives that right up."""
    if os.geteuid():
        return []
    return [shutil.which("setpriv") or pytest.skip("setpriv is not installed"), "--bounding-set=-dac_override"]


def test_a_read_only_install_home_and_moved_workspace(live, tmp_path):
    locked, before = tmp_path / "locked", history(live)
    shutil.copytree(Path(creditglm.__file__).parent, locked / "creditglm", ignore=shutil.ignore_patterns("__pycache__"))
    study = shutil.move(live.parent, locked / "study") / live.name
    (locked / "home").mkdir()
    subprocess.run(["chmod", "-R", "a-w", locked], check=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(locked / "home"), "PYTHONPATH": str(locked)}

    def run(*arguments, code=0):
        command = [*bound_by_permissions(), *CREDITGLM, arguments[0], study, *map(str, arguments[1:])]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=locked)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
        return done.stdout + done.stderr

    try:
        assert "3,000 rows" in run("score", study.with_name("loans.csv"), "-o", tmp_path / "scored.csv")
        assert "Version 1 (full-logit): champion" in run("history")
        run("report", "-o", tmp_path / "report.html")
        run("export", "-o", tmp_path / "model.json")
        assert "Average marginal effects" in run("show", "--version", 1)
        assert "where the store can be written" in run("approve", 1, "--by", "other", "--reason", "again", code=1)
    finally:
        subprocess.run(["chmod", "-R", "u+w", locked], check=True)
    assert history(study) == before
