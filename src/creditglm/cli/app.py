"""The `creditglm` command."""

import gc
import os
import sys
from importlib import metadata
from typing import Annotated

import typer

from creditglm.cli import approval, inspection, scoring, training
from creditglm.errors import CreditGLMError
from creditglm.interrupts import keeping_interrupts
from creditglm.progress import showing_progress

app = typer.Typer(
    help="Probability-of-default models, from a loan file to an approved model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show borrowers' rows
)
_COMMANDS = {
    "Train": [
        training.demo,
        training.init,
        training.check,
        training.vintages,
        training.screen,
        training.run,
        training.ui,
    ],
    "Inspect": [inspection.compare, inspection.show, inspection.report, inspection.rows],
    "Approve": [
        approval.register,
        approval.approve,
        approval.reject,
        approval.promote,
        approval.rollback,
        approval.history,
    ],
    "Use": [scoring.score, scoring.serve, scoring.export, scoring.monitor],
}
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)  # type: ignore[type-var]


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the release of creditglm.")] = False,
) -> None:
    if version:
        print(metadata.version("creditglm"))
        raise typer.Exit


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on the cores that ours need
    gc.set_threshold(1_000_000)  # the stack's imports make objects by the million, and hardly any garbage
    try:
        with keeping_interrupts(), showing_progress():
            app(prog_name="creditglm")
    except CreditGLMError as refusal:
        sys.exit(str(refusal))
    finally:
        gc.freeze()  # nor need they be searched at exit
