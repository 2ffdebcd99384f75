"""Rules that Windows has and Linux lacks, held to on Linux."""

import os
import subprocess
import sys

import alembic.command
import pytest
from mlflow.store.db.utils import _get_alembic_config

from support import write_study

# A file that is open cannot be renamed or removed, and text is not UTF-8 unless it is said to be.
AS_ON_WINDOWS = """
import os, sys, warnings, psutil
from creditglm.cli.app import app

def refuse_open_files(event, arguments):
    if event in ("os.rename", "os.remove") and not str(arguments[0]).endswith((".lock", ".run")):
        paths = [os.path.abspath(one) for one in arguments[:2] if isinstance(one, (str, os.PathLike))]
        for file in psutil.Process().open_files():
            if any((file.path + "/").startswith(path + "/") for path in paths):
                print("still open:", file.path, file=sys.stderr)
                os._exit(3)

sys.addaudithook(refuse_open_files)
warnings.filterwarnings("error", category=EncodingWarning, module="creditglm")
for line in sys.argv[1:]:
    app(line.split(), standalone_mode=False)
"""


def as_on_windows(folder, *commands):
    done = subprocess.run(
        [sys.executable, "-c", AS_ON_WINDOWS, *commands],
        cwd=folder,
        env=os.environ | {"PYTHONWARNDEFAULTENCODING": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.processes
def test_a_models_life_renames_no_open_file_and_assumes_no_encoding(tmp_path):
    write_study(tmp_path, expect={"age": {"max": 68, "on_fail": "drop"}})
    outputs = [f"score study.yaml loans.csv -o scored.{kind}" for kind in ("csv", "parquet", "xlsx", "csv")]
    outputs += [f"export study.yaml --format {kind} -o model.{kind}" for kind in ("json", "sql", "study")]
    approval = ["approve study.yaml 1 --by validator --reason read", "promote study.yaml 1"]
    others = ["init loans.csv --target default --event 1 -o draft.yaml", "report study.yaml -o report.html"]
    as_on_windows(
        tmp_path, "run study.yaml", *approval, *outputs, *others, "monitor study.yaml loans.csv --report b.html"
    )
    alembic.command.downgrade(_get_alembic_config(f"sqlite:///{tmp_path}/.creditglm/mlflow.db"), "-1")
    as_on_windows(tmp_path, "history study.yaml")
    assert len(list(tmp_path.glob(".creditglm/mlflow-*.db"))) == 1
