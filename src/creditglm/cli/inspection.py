"""Commands that read the latest finished run."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from creditglm.cli.common import Output, StudyFile, opened_store
from creditglm.errors import CreditGLMError, DataError

if TYPE_CHECKING:
    import pandas as pd
    from mlflow.entities import Run

    from creditglm.study.schema import Study
    from creditglm.training.splitting import Split

log = logging.getLogger(__name__)


def compare(study_file: StudyFile) -> None:
    """Print the leaderboard of the latest run."""
    with opened_store(study_file) as store:
        from creditglm.report.leaderboard import leaderboard_text
        from creditglm.tracking.artifacts import leaderboard_of

        print(leaderboard_text(leaderboard_of(store, store.latest_training_run())))


def report(study_file: StudyFile, output: Output) -> None:
    """Write the latest run's validation report, as one HTML file."""
    from creditglm.files import written_whole

    with opened_store(study_file) as store:
        page = store.artifact(store.latest_training_run().info.run_id, "report.html")
    with written_whole(output) as draft:
        draft.write_bytes(page)
    print(f"Wrote {output}.")


def show(
    study_file: StudyFile,
    variant: Annotated[str | None, typer.Argument(help="Such as full-logit. The winner by default.")] = None,
    against: Annotated[str | None, typer.Option(help="A nested variant to test it against.")] = None,
    table: Annotated[
        list[str] | None, typer.Option(help="A column to cross-tabulate. All categories by default.")
    ] = None,
    intervals: Annotated[int, typer.Option(min=0, help="How many test rows to show with intervals.")] = 5,
) -> None:
    """Print a variant's summary, term tests, variance inflation, marginal effects and cross-tables."""
    with opened_store(study_file) as store:
        from creditglm.tracking.artifacts import model_of

        run = store.latest_training_run()
        names = [variant or run.data.tags["winner"], *filter(None, [against])]
        runs = [store.variant_run(run, name) for name in names]
        stored = [model_of(store, one) for one in runs]
    print(stored[0].summary(), flush=True)

    from creditglm.models.inference import variance_inflation
    from creditglm.training.revisiting import with_training_rows

    for name, bins in stored[0].woe_tables().items():
        _section(f"Bins of {name}, information value {bins['iv'].sum():.3f}", bins.copy)
    _section("Variance inflation", lambda: variance_inflation(stored[0]))
    try:
        split = _split_of(store.study, run)
    except CreditGLMError as error:
        print(f"\nTerm tests, effects and cross-tables need the rows of the run. {error}")
        return
    model, *other = with_training_rows(stored, [one.data.params["formula_name"] for one in runs], split, store.study)
    _section("Likelihood-ratio test of each term", model.term_tests)
    _section("Average marginal effects", model.marginal_effects)
    categories = [name for name, coding in model.record.encoding.columns.items() if coding.kind == "categorical"]
    for column in table or categories:
        _section(f"Outcomes by {column}", partial(model.cross_table, column))
    if intervals:
        rows = split.test.frame.head(intervals).rename(index=lambda place: place + 1).rename_axis("data row")
        _section("Test rows with 95% intervals", lambda: model.predict_interval(rows))
    if other:
        _section(f"{names[0]} against {names[1]}", lambda: model.compare(other[0]))


def _section(title: str, make: Callable[[], "pd.DataFrame"]) -> None:
    from creditglm.report.cells import text_table

    try:
        print(f"\n{title}:\n{text_table(make())}", flush=True)
    except CreditGLMError as error:
        print(f"\n{title}:\n{error}")


def _split_of(study: "Study", run: "Run") -> "Split":
    """No borrower's row is stored, so the data is read again."""
    from creditglm.training.loading import load_data
    from creditglm.training.splitting import split_rows

    log.info("Reading the data again")
    raw = load_data(study)
    if (raw.fingerprint, study.fingerprint()) != (
        run.data.params["data_fingerprint"],
        run.data.params["study_fingerprint"],
    ):
        raise DataError("The data or the study has changed since; run it again.")
    from creditglm.expectations.validation import validate

    return split_rows(validate(raw, study).passed_data(), study.split)
