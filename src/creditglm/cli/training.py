"""Commands that lead from a file to a registered model."""

import logging
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from creditglm.cli.common import AsJson, By, Sheet, StudyFile, command, print_json
from creditglm.errors import StudyError, counted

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
    event: Annotated[str, typer.Option(help="Its value whose probability is modelled.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The study file to write.")] = Path("study.yaml"),
    sheet: Sheet = None,
) -> None:
    """Draft a study from a file."""
    if output.exists():
        raise StudyError(f"{output} exists already. Remove it, or name another file with -o.")
    from creditglm.files import written_whole
    from creditglm.study.data import Source
    from creditglm.tables.reading import Reader
    from creditglm.training.drafting import draft_study

    table = Reader(Path()).read(Source(path=data, sheet=sheet))
    name = re.sub(r"[^A-Za-z0-9]+", "-", Path(data).name.partition(".")[0]).strip("-").lower()[:60] or "loans"
    path = data if "://" in data or Path(data).is_absolute() else os.path.relpath(data, output.parent)
    text = draft_study(table, Source(path=path, sheet=sheet), name, target, event)
    with written_whole(output) as draft:
        draft.write_text(text, encoding="utf-8")
    print(f"{text}\nWrote {output}. Next: {command('run', output)}")


def check(study_file: StudyFile) -> None:
    """Validate the data, and report every problem at once."""
    from creditglm.study.loading import load_study
    from creditglm.training.loading import load_data
    from creditglm.training.quarantine import save_quarantine
    from creditglm.training.roles import check_formulas

    study = load_study(study_file)
    check_formulas(study)
    log.info("Reading the data")
    raw = load_data(study)
    log.info("Validating %s", counted(sum(map(len, raw.tables)), "row"))
    from creditglm.expectations.validation import validate

    validation = validate(raw, study)
    for finding in validation.findings:
        if finding.action != "fail":
            print(f"{'Warning: ' if finding.action == 'warn' else ''}{finding}\n")
    data = validation.passed_data()
    save_quarantine(validation, study)
    print(
        f"The data passed: {data.rows_read:,} rows read, {data.rows_used:,} used, "
        f"{len(validation.quarantine):,} quarantined."
    )


def run(
    study_file: StudyFile,
    as_json: AsJson = False,
    by: By = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="On a cluster: go on from where the last run failed.")
    ] = False,
) -> None:
    """Validate, fit and compare every variant, and register the winner as the challenger."""
    from creditglm.cli.warm_up import warming_up
    from creditglm.study.loading import load_study

    study = load_study(study_file)
    log.info("Starting %s", study.name)
    with warming_up(study_file):
        from creditglm.pipelines import running
        from creditglm.report.leaderboard import leaderboard_text

        result = running.run(study, by, resume)
    if as_json:
        print_json(result.to_dict())
        return

    number = result.registered_version
    print(
        leaderboard_text(result.leaderboard),
        f"The winner is {result.winner}.",
        result.models[result.winner].summary(),
        sep="\n\n",
    )
    print("\nGates", *(f"  {gate.name} {gate.verdict}: {gate.figure}" for gate in result.gates), sep="\n")
    if result.is_new_version:
        print(f"\nRegistered {study.name} version {number} as the challenger.")
    else:
        print(f"\nThe data and the study are those of version {number} ({result.standing}), so no version was added.")
    print(f"Next:\n  {command('ui', study_file)}\n  {command('report', study_file, '-o', 'report.html')}")
    if result.standing == "awaiting approval":
        print(f"  {command('approve', study_file, number, '--by', 'NAME', '--reason', 'TEXT')}")


def ui(
    study_files: Annotated[list[Path], typer.Argument(metavar="STUDY...")],
    dagster_port: int = 3000,
    mlflow_port: int = 5000,
) -> None:
    """Start Dagster, with its schedules and sensors, and MLflow. Both listen on this machine only."""
    from creditglm.pipelines.ui import serve_ui

    serve_ui(study_files, dagster_port, mlflow_port)
