"""Arguments and steps that several commands share."""

import gc
import json
import logging
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from creditglm.errors import CreditGLMError

if TYPE_CHECKING:
    from creditglm.registry.evidence import Evidence
    from creditglm.registry.registry import Registry
    from creditglm.study.data import Source
    from creditglm.study.options import ReadOptions

log = logging.getLogger(__name__)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
By = Annotated[str | None, typer.Option(help="Your name, for the record. The system user by default.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.", show_default=False)]
Quiet = Annotated[
    bool,
    typer.Option(
        "--quiet",
        "-q",
        help="Show no progress, only notes and errors.",
        callback=lambda quiet: logging.getLogger("creditglm").setLevel(logging.WARNING) if quiet else None,
    ),
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of an xlsx file.")]
Encoding = Annotated[str | None, typer.Option(help="The code page of a file that is not Unicode, such as cp1250.")]
Delimiter = Annotated[str | None, typer.Option(help="The character between fields, if it is an unusual one.")]
DecimalMark = Annotated[str | None, typer.Option(help='The decimal mark, "." or ",", if the file does not show it.')]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="What 03/04/2024 is, if the file does not show it.")
]


@contextmanager
def importing() -> Iterator[None]:
    """The stack's imports make objects by the million and hardly any garbage, which takes long to look for."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def reading_options(**given: object) -> ReadOptions:
    from creditglm.study.options import ReadOptions
    from creditglm.study.validation import validated

    return validated(ReadOptions, {key: value for key, value in given.items() if value is not None})


def refuse_overwriting(output: Path, study_file: Path, *inputs: Source) -> None:
    """Before any work is done."""
    from creditglm.data.tables import overwriting
    from creditglm.study.loading import load_study

    overwriting.refuse_overwriting(output, [load_study(study_file)], inputs)


@contextmanager
def opened_registry(study_file: Path) -> Iterator[Registry]:
    from creditglm.study.loading import load_study

    study = load_study(study_file)

    with importing():
        from creditglm.registry.registry import Registry
        from creditglm.store.client import Store, store_errors

    with store_errors():
        yield Registry(Store(study))


def evidence_of(registry: Registry, version: int | None) -> Evidence:
    evidence, study = registry.evidence(version), registry.study
    if version is None and evidence.study_has_changed:
        log.warning("The latest run of %s was made with other settings than %s has now.", study.name, study.file.name)
    return evidence


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


@contextmanager
def refusing_in_json(as_json: bool) -> Iterator[None]:
    """So that a script can tell a refusal from a result that also exits with 1."""
    try:
        yield
    except CreditGLMError as refusal:
        if as_json:
            print_json({"error": str(refusal)})
        raise


def command(*arguments: object) -> str:
    """A command as this user can type it, even where the environment is not activated."""
    script = Path(shutil.which("creditglm", path=sysconfig.get_path("scripts")) or "creditglm")
    if shutil.which("creditglm") == str(script):
        program = "creditglm"
    else:
        program = str(script.relative_to(Path.cwd()) if script.parents[2:3] == (Path.cwd(),) else script)
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([program, *map(str, arguments)])
