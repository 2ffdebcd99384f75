"""Commands that lead from a file to a registered model."""

import logging
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from creditglm.cli.common import (
    AsJson,
    By,
    DayFirst,
    DecimalMark,
    Delimiter,
    Encoding,
    Quiet,
    Sheet,
    StudyFile,
    command,
    importing,
    print_json,
    reading_options,
    refuse_overwriting,
    refusing_in_json,
)
from creditglm.errors import StudyError, counted
from creditglm.files import write_text

log = logging.getLogger(__name__)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("creditglm-demo"),
    dated: Annotated[bool, typer.Option("--dated", help="A simulated book with a scorecard and later drift.")] = False,
) -> None:
    """Write the example study and run it."""
    from creditglm.example import write_example

    if dated:
        from creditglm.example.dated import write_dated_example
    run(write_dated_example(folder) if dated else write_example(folder))


def init(
    data: Annotated[str, typer.Argument(help="A CSV, xlsx or Parquet file, a glob or a URL.")],
    target: Annotated[str, typer.Option(help="The column that holds the outcome.")],
    event: Annotated[list[str], typer.Option(help="Its value whose probability is modelled. Repeat it for several.")],
    non_event: Annotated[
        list[str] | None, typer.Option(help="Where it has more values: one that is not the event.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="A value whose rows are left out.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The study file to write.")] = Path("study.yaml"),
    scorecard: Annotated[
        bool, typer.Option("--scorecard", help="Draft only the card, so that it is what wins.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: DecimalMark = None,
    day_first: DayFirst = None,
) -> None:
    """Draft a study from a file."""
    if output.exists():
        raise StudyError(f"{output} exists already. Remove it, or name another file with -o.")
    from creditglm.drafting.guesses import Guesses
    from creditglm.drafting.reading import keeping_labels, table_with_padded_amounts
    from creditglm.drafting.study_text import draft_study
    from creditglm.study.data import Source

    reading = reading_options(encoding=encoding, delimiter=delimiter, decimal=decimal, day_first=day_first)
    reading = keeping_labels(reading, [*event, *(non_event or ())])
    table, padded = table_with_padded_amounts(Source(path=data, sheet=sheet), reading)
    if note := table.origin.encoding_note:
        log.warning("%s For init, the option is --encoding.", note)
    name = re.sub(r"[^A-Za-z0-9]+", "-", Path(data).name.partition(".")[0]).strip("-").lower()[:60] or "loans"
    path = data if "://" in data or Path(data).is_absolute() else os.path.relpath(data, output.parent)
    guesses = Guesses(table, target, event, non_event or (), exclude or ())
    text = draft_study(guesses, Source(path=path, sheet=sheet), name, reading, padded, scorecard)
    write_text(output, text)
    if guesses.unsorted:
        log.warning(
            "%s has more values than two. Sort them under target in the study, "
            "or draft again with --non-event and --exclude.",
            target,
        )
    print(f"{text}\nWrote {output}. Next:\n  {command('check', output)}\n  {command('run', output)}")


def check(study_file: StudyFile, quiet: Quiet = False) -> None:
    """Validate the data and the formulas, and report every problem at once."""
    from creditglm.data.quarantine import save_quarantine
    from creditglm.study.loading import load_study
    from creditglm.training.preparation import check_formulas, refuse_unusable_formulas
    from creditglm.training.stages import Stages

    check_formulas(study := load_study(study_file))
    stages = Stages(study)
    validation = stages.validation
    for finding in validation.findings:
        if finding.action != "fail":
            print(f"{'Warning: ' if finding.action == 'warn' else ''}{finding}\n")
    data = stages.data
    refuse_unusable_formulas(stages.split, study)
    save_quarantine(validation, study)
    print(
        f"The data passed: {data.rows_read:,} rows read, {data.rows_used:,} used, "
        f"{validation.rows_quarantined:,} quarantined."
    )


def screen(
    study_file: StudyFile,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A CSV, xlsx or Parquet file to write.")] = None,
    quiet: Quiet = False,
) -> None:
    """Rank every candidate column on the training rows, the strongest first."""
    if output:
        refuse_overwriting(output, study_file)
    from creditglm.data.tables.writing import write_frame
    from creditglm.report.cells import text_table
    from creditglm.study.loading import load_study
    from creditglm.training import screening
    from creditglm.training.stages import Stages

    table = screening.screen(Stages(load_study(study_file)).split)
    if output:
        write_frame(table, output)
    print(f"Wrote {counted(len(table), 'column')} to {output}." if output else text_table(table, words=["note"]))


def run(
    study_file: StudyFile,
    as_json: AsJson = False,
    by: By = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="On a cluster: go on from where the last run failed.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Validate, fit and compare every variant, and register the winner as the challenger."""
    from creditglm.cli.warm_up import warming_up
    from creditglm.study.loading import load_study

    with refusing_in_json(as_json):
        study = load_study(study_file)
        log.info("Starting %s", study.name)
        with warming_up(study_file):
            with importing():
                from creditglm.expectations import validation  # noqa: F401
                from creditglm.pipelines import running

            result = running.run(study, by, resume)
    if as_json:
        print_json(result.to_dict())
        return
    number = result.registered_version
    steps = [command("ui", study_file), command("report", study_file, "--version", number, "-o", "report.html")]
    if result.standing == "awaiting approval" and not result.failed_gates:
        steps.append(command("approve", study_file, number, "--by", "NAME", "--reason", "TEXT"))
    print(result.summary(), "Next:", *(f"  {step}" for step in steps), sep="\n")


def ui(
    study_files: Annotated[list[Path], typer.Argument(metavar="STUDY...")],
    dagster_port: int = 3000,
    mlflow_port: Annotated[int | None, typer.Option(help="5000 by default, or a free one if that is taken.")] = None,
) -> None:
    """Start Dagster, with its schedules and sensors, and MLflow. Both listen on this machine only."""
    from creditglm.pipelines.ui import serve_ui
    from creditglm.servers import free_port

    serve_ui(study_files, dagster_port, mlflow_port or free_port(5000))
