"""Commands that lead from a file to a registered model."""

import logging
from enum import StrEnum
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


class VintageLength(StrEnum):
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("creditglm-demo"),
    dated: Annotated[bool, typer.Option("--dated", help="A simulated book with a scorecard and later drift.")] = False,
    history: Annotated[
        bool, typer.Option("--history", help="A simulated book with open loans and a payment history.")
    ] = False,
) -> None:
    """Write the example study and run it."""
    from creditglm.example import write_example

    if dated and history:
        raise typer.BadParameter("--dated and --history are two examples. Give one.")
    if dated:
        from creditglm.example.dated import write_dated_example

        run(write_dated_example(folder))
    elif history:
        from creditglm.example.history import write_history_example

        run(write_history_example(folder))
    else:
        run(write_example(folder))


def init(
    data: Annotated[str, typer.Argument(help="A CSV, xlsx or Parquet file, a glob or a URL.")],
    target: Annotated[str, typer.Option(help="The column that holds the outcome. With --history, it is in that file.")],
    event: Annotated[
        list[str] | None, typer.Option(help="Its value whose probability is modelled. Repeat it for several.")
    ] = None,
    non_event: Annotated[
        list[str] | None, typer.Option(help="Where it has more values: one that is not the event.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="A value whose rows are left out.")] = None,
    history: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A row for each loan and period. Name DATA again for a behavioural model."),
    ] = None,
    at_least: Annotated[
        float | None, typer.Option(help="In place of --event: the arrears in a history that are a default.")
    ] = None,
    loan: Annotated[
        str | None, typer.Option(help="The history's column with the loan's id, if it is not found.")
    ] = None,
    period: Annotated[str | None, typer.Option(help="The history's column with the period, likewise.")] = None,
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
    if bool(event) == (at_least is not None):
        raise typer.BadParameter("Give either --event or --at-least.")
    from creditglm.data.tables.reading import Reader
    from creditglm.drafting.guesses import Guesses
    from creditglm.drafting.labels import Given
    from creditglm.drafting.outcomes import draft_outcomes
    from creditglm.drafting.reading import Glimpse, keeping_labels, padded_amounts
    from creditglm.drafting.study_text import draft_study
    from creditglm.study.data import Source

    given = Given(target, event or [], non_event or [], exclude or [], history, at_least, loan, period)
    reading = reading_options(encoding=encoding, delimiter=delimiter, decimal=decimal, day_first=day_first)
    reading = keeping_labels(reading, [*given.event, *given.non_event])
    glimpse = Glimpse.of(Reader(Path(), reading), Source(path=data, sheet=sheet))
    if note := glimpse.table.origin.encoding_note:
        log.warning("%s For init, the option is --encoding.", note)
    padded = padded_amounts(glimpse.table)
    guesses = Guesses(draft_outcomes(glimpse.read_again(padded, "number"), given))
    text = draft_study(guesses, glimpse.source, output.parent, reading, padded, scorecard)
    write_text(output, text)
    if guesses.outcomes.unsorted:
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
    validation = stages.validation if stages.validation.failures else stages.outcomes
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
    if data.outcome.definition:
        sides = (stages.split.training, stages.split.testing)
        good, bad = sides[0].counts.weights + sides[1].counts.weights
        print(f"A default is {data.outcome.wording}. The default rate is {bad / (good + bad):.2%}.")
    if validation.biases:
        print("The outcomes seem to be biased, as said above, so every model will fail the gate outcomes.")


def vintages(
    study_file: StudyFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A CSV, xlsx or Parquet file for the vintages.")
    ] = None,
    roll_rates: Annotated[Path | None, typer.Option(help="Such a file for the roll rates.")] = None,
    by: Annotated[
        VintageLength | None, typer.Option(help="By default, the shortest that gives at most 24 vintages.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Show cumulative default by months on book for each vintage, and the roll rates of a payment history."""
    for file in filter(None, [output, roll_rates]):
        refuse_overwriting(file, study_file)
    from creditglm.data.outcomes.definition import default_in_words
    from creditglm.data.tables.writing import write_frame
    from creditglm.report.vintages import vintages_text
    from creditglm.study.loading import load_study
    from creditglm.training.stages import Stages

    study = load_study(study_file)
    if roll_rates and not study.target.history:
        raise StudyError(f"{study_file.name}: roll rates need a payment history. Add target.history.")
    found = Stages(study).vintages
    print(vintages_text(found, default_in_words(study.target), by))
    for path, table in {output: found.table(by), roll_rates: found.roll_rates()}.items():
        if path and table is not None:
            write_frame(table, path)
            print(f"Wrote {counted(len(table), 'row')} to {path}.")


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
