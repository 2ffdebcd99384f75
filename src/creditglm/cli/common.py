"""Arguments and steps that several commands share."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from creditglm.tracking.store import Store

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
By = Annotated[str | None, typer.Option(help="Your name, for the record. The system user by default.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.", show_default=False)]
Sheet = Annotated[str | None, typer.Option(help="The sheet of an xlsx file.")]


@contextmanager
def opened_store(study_file: Path) -> Iterator["Store"]:
    from creditglm.study.loading import load_study

    study = load_study(study_file)

    from creditglm.tracking.store import Store, store_errors

    with store_errors():
        yield Store(study)


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


def command(*arguments: object) -> str:
    """A command as this user can type it, even where the environment is not activated."""
    script = Path(sys.executable).with_name("creditglm")
    program = (
        "creditglm" if shutil.which("creditglm") == str(script) else min(os.path.relpath(script), str(script), key=len)
    )
    return shlex.join([program, *map(str, arguments)])
