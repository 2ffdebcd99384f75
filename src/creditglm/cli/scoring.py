"""Commands that put a model to use."""

import logging
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from creditglm.cli.common import (
    AsJson,
    DayFirst,
    DecimalMark,
    Encoding,
    Output,
    Quiet,
    Sheet,
    StudyFile,
    opened_registry,
    print_json,
    reading_options,
    refuse_overwriting,
    refusing_in_json,
)
from creditglm.errors import counted
from creditglm.files import write_text

if TYPE_CHECKING:
    from creditglm.registry.registry import RegisteredModel
    from creditglm.study.data import Source
    from creditglm.study.schema import Study

log = logging.getLogger(__name__)
Version = Annotated[
    int | None, typer.Option(min=1, help="Use this version, approved or not, in place of the champion.")
]
Data = Annotated[str, typer.Argument(help="A CSV, xlsx or Parquet file, a glob, a URL or, with --url-env, a query.")]
UrlEnv = Annotated[str | None, typer.Option(help="The environment variable with a database's URL.")]


class ExportFormat(StrEnum):
    JSON = "json"
    SQL = "sql"
    POINTS = "points"
    STUDY = "study"


def score(
    study_file: StudyFile,
    data: Data,
    output: Annotated[str, typer.Option("--output", "-o", help="The file to write; on a cluster, a folder.")],
    version: Version = None,
    sheet: Sheet = None,
    url_env: UrlEnv = None,
    max_unscored: Annotated[
        float, typer.Option(min=0, max=1, help="Write nothing if a larger share of the rows gets no probability.")
    ] = 1.0,
    accept_scale: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Score though this column is far larger or smaller than in training."),
    ] = None,
    decimal: DecimalMark = None,
    encoding: Encoding = None,
    quiet: Quiet = False,
) -> None:
    """Add a probability, a decision with its reasons, and a status to each row. Writes CSV, Parquet or xlsx."""
    study, model = _model(study_file, version)
    from creditglm.cluster.connection import scheduler_address
    from creditglm.cluster.scoring import score_folder
    from creditglm.names import Headers
    from creditglm.scoring.files import ScoringJob, score_file
    from creditglm.scoring.reading import reader_like_training

    reader = reader_like_training(model, study.read, reading_options(decimal=decimal, encoding=encoding))
    accepted = [*study.accept_scale, *(Headers(model.columns).require(one, "the model") for one in accept_scale or ())]
    source = _source(data, sheet, url_env)
    refuse_overwriting(Path(output), study_file, source)
    job = ScoringJob(model, model.version, reader, max_unscored, accepted)
    is_for_the_cluster = scheduler_address() and not Path(output).suffix
    tally = score_folder(job, data, output) if is_for_the_cluster else score_file(job, source, Path(output))
    print(
        f"Wrote {counted(tally.rows, 'row')} to {output} with version {model.version}: "
        f"{tally.rows - tally.declined - tally.unscored:,} approved, {tally.declined:,} declined, "
        f"{tally.unscored:,} not scored" + (" (the status column says why)." if tally.unscored else ".")
    )
    if tally.filled:
        rows = counted(tally.filled, "scored row")
        log.warning(
            "In %s a blank took the median, as training had too few to learn from. The filled column says which.", rows
        )


def serve(
    study_file: StudyFile,
    version: Version = None,
    port: int = 5001,
    host: Annotated[
        str, typer.Option(help="The server has no authentication, so think before you change this.")
    ] = "127.0.0.1",
) -> None:
    """Serve the champion over REST, with MLflow's scoring server. It follows promotions and rollbacks."""
    with opened_registry(study_file) as registry:
        from creditglm.tracking import serving

        serving.serve(registry, version, host, port)


def export(
    study_file: StudyFile,
    output: Output,
    form: Annotated[ExportFormat, typer.Option("--format")] = ExportFormat.JSON,
    version: Version = None,
    dialect: Annotated[
        str, typer.Option(help="For SQL: duckdb, postgres, sqlite, mysql, or any of SQLGlot's.")
    ] = "duckdb",
    table: Annotated[str, typer.Option(help="For SQL: the table to read.")] = "applicants",
    id_column: Annotated[str | None, typer.Option("--id", help="For SQL: the id. The study's by default.")] = None,
) -> None:
    """Write the champion as JSON, as one SQL query, as a table of points, or as a study with its bins fixed."""
    refuse_overwriting(output, study_file)
    study, model = _model(study_file, version)
    from creditglm.data.tables.writing import write_frame
    from creditglm.drafting.fixed_bins import study_with_fixed_bins
    from creditglm.scoring.sql.query import model_sql

    if form == ExportFormat.POINTS:
        write_frame(model.points_table(), output)
    else:
        if form == ExportFormat.STUDY:
            text = study_with_fixed_bins(study, model.record, model.variant.rpartition("-")[0], output.parent)
        elif form == ExportFormat.SQL:
            text = model_sql(model, table, dialect, id_column, model.version)
        else:
            text = model.to_json()
        write_text(output, text)
    print(f"Wrote version {model.version} to {output}.")


def monitor(
    study_file: StudyFile,
    data: Annotated[str | None, typer.Argument(help="As for score. With --report, it may be left out.")] = None,
    version: Version = None,
    period: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="Of all rows, in place of their dates.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write the backtest over all recorded periods here.")] = None,
    as_json: AsJson = False,
    sheet: Sheet = None,
    url_env: UrlEnv = None,
    as_of: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="When the outcomes were read, in place of target.window.as_of."),
    ] = None,
    history: Annotated[
        str | None, typer.Option(metavar="FILE", help="The rows' payment history, in place of the study's.")
    ] = None,
    decimal: DecimalMark = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
    quiet: Quiet = False,
) -> None:
    """Hold new rows against a version, month by month. Exits with 1 if anything raises an alert."""
    if data is None and report is None:
        raise typer.BadParameter("Give the data to monitor, or --report FILE, or both.")
    with refusing_in_json(as_json), opened_registry(study_file) as registry:
        from creditglm.monitoring import recording
        from creditglm.monitoring.batches import Batch
        from creditglm.monitoring.text import observation_text
        from creditglm.notices import notifying_of_failure

        found, sources = None, [_source(data, sheet, url_env)] if data else []
        own_history = _source(history, None, None) if history else None
        if report:
            refuse_overwriting(report, study_file, *sources, *filter(None, [own_history]))
        with notifying_of_failure(registry.study, "Monitoring"):
            given = reading_options(decimal=decimal, day_first=day_first, encoding=encoding)
            for source in sources:
                batch = Batch(source, Path(), given, as_of and as_of.date(), period, history=own_history)
                found = recording.monitor(registry, batch, version)
        if report:
            from creditglm.monitoring.page import backtest_page

            write_text(report, backtest_page(registry, found.version if found else version))
            log.info("Wrote the backtest to %s", report)
        is_the_champion = found is not None and found.version == registry.history().champion
    if found is None:
        return
    print_json(found.to_dict()) if as_json else print(observation_text(found))
    if found.alerts and is_the_champion and registry.study.monitoring.retrain:
        from creditglm.pipelines.running import run

        result = run(registry.study, by="the monitor")
        outcome = "Retrained" if result.is_new_version else "The training data has not changed"
        log.warning("%s: version %d is %s.", outcome, result.registered_version, result.standing)
    raise typer.Exit(1 if found.alerts else 0)


def _source(data: str, sheet: str | None, url_env: str | None) -> Source:
    from creditglm.study.data import Source
    from creditglm.study.validation import validated

    return validated(Source, {"query": data, "url_env": url_env} if url_env else {"path": data, "sheet": sheet})


def _model(study_file: Path, version: int | None) -> tuple[Study, RegisteredModel]:
    with opened_registry(study_file) as registry:
        return registry.study, registry.load(version)
