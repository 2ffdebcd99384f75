"""Commands that put a model to use."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from creditglm.cli.common import Output, Sheet, StudyFile, opened_store
from creditglm.errors import DataError, counted

if TYPE_CHECKING:
    from creditglm.registry.versions import RegisteredModel
    from creditglm.study.schema import Study

log = logging.getLogger(__name__)
Version = Annotated[
    int | None, typer.Option(min=1, help="Use this version, approved or not, in place of the champion.")
]


class ExportFormat(StrEnum):
    JSON = "json"


def score(
    study_file: StudyFile,
    data: Annotated[
        str, typer.Argument(help="A CSV, xlsx or Parquet file, a glob, a URL or, with --url-env, a query.")
    ],
    output: Output,
    version: Version = None,
    sheet: Sheet = None,
    url_env: Annotated[str | None, typer.Option(help="The environment variable with a database's URL.")] = None,
) -> None:
    """Add probability, decision, grade, status and model_version to each row. Writes CSV, Parquet or xlsx."""
    if url_env is None and output.resolve() == Path(data).resolve():
        raise DataError(f"{output} is the data itself. Name another output file.")
    study, model = _model(study_file, version)
    from creditglm.models.file_scoring import score_file
    from creditglm.study.data import Source
    from creditglm.study.validation import validated

    source = validated(Source, {"query": data, "url_env": url_env} if url_env else {"path": data, "sheet": sheet})
    tally = score_file(model, model.version, source, output, study.read)
    print(
        f"Wrote {counted(tally.rows, 'row')} to {output} with version {model.version}: "
        f"{tally.decisions['approve']:,} approved, {tally.decisions['decline']:,} declined, "
        f"{tally.unscored:,} not scored" + (" (the status column says why)." if tally.unscored else ".")
    )


def serve(
    study_file: StudyFile,
    version: Version = None,
    port: int = 5001,
    host: Annotated[
        str, typer.Option(help="The server has no authentication, so think before you change this.")
    ] = "127.0.0.1",
) -> None:
    """Serve the champion over REST, with MLflow's scoring server."""
    study, model = _model(study_file, version)
    from creditglm.registry import serving

    log.info("Serving version %d of %s", model.version, study.name)
    serving.serve(model, host, port)


def export(
    study_file: StudyFile,
    output: Output,
    form: Annotated[ExportFormat, typer.Option("--format")] = ExportFormat.JSON,
    version: Version = None,
) -> None:
    """Write the champion to a file."""
    from creditglm.workspace import written_whole

    _, model = _model(study_file, version)
    with written_whole(output) as draft:
        draft.write_text(model.to_json(), encoding="utf-8")
    print(f"Wrote version {model.version} to {output}.")


def _model(study_file: Path, version: int | None) -> "tuple[Study, RegisteredModel]":
    with opened_store(study_file) as store:
        from creditglm.registry.versions import load_model

        return store.study, load_model(store, version)
