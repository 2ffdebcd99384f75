"""Commands that read the latest finished run, or the run of a version."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from creditglm.cli.common import Output, StudyFile, evidence_of, opened_registry, refuse_overwriting
from creditglm.errors import CreditGLMError, counted
from creditglm.files import write_text

if TYPE_CHECKING:
    from creditglm.registry.registry import Registry

log = logging.getLogger(__name__)
Version = Annotated[int | None, typer.Option(min=1, help="Read this version and its run, in place of the latest run.")]
Variant = Annotated[str | None, typer.Argument(help="Such as full-logit. The version's, or the winner, by default.")]


def compare(study_file: StudyFile, version: Version = None) -> None:
    """Print a run's leaderboard."""
    with opened_registry(study_file) as registry:
        from creditglm.report.leaderboard import leaderboard_text
        from creditglm.store.artifacts import leaderboard_of

        print(leaderboard_text(leaderboard_of(registry.store, evidence_of(registry, version).training)))


def report(study_file: StudyFile, output: Output, version: Version = None) -> None:
    """Write a version's validation report, as one HTML file."""

    refuse_overwriting(output, study_file)

    with opened_registry(study_file) as registry:
        from creditglm.report.versions import report_of

        if version is None:
            evidence_of(registry, None)  # for its warning
        page, about = report_of(registry, version)
        if version is None and (challenger := registry.challenger()) not in (None, about.number):
            log.warning("The challenger is version %d. For its report, add --version %d.", challenger, challenger)
    write_text(output, page)
    print(f"Wrote {output}, on version {about.number} ({about.origin.variant}).")


def show(
    study_file: StudyFile,
    variant: Variant = None,
    version: Version = None,
    against: Annotated[str | None, typer.Option(help="A nested variant to test it against.")] = None,
    table: Annotated[
        list[str] | None, typer.Option(help="A column to cross-tabulate. All categories by default.")
    ] = None,
    intervals: Annotated[int, typer.Option(min=0, help="How many test rows to show with intervals.")] = 5,
) -> None:
    """Print a variant's summary, term tests, variance inflation, marginal effects and cross-tables."""
    with opened_registry(study_file) as registry:
        from creditglm.report.details import row_sections, section, stored_sections
        from creditglm.store.artifacts import model_of
        from creditglm.training.reproduce import with_training_rows

        evidence = evidence_of(registry, version)
        runs = list(map(evidence.variant, [variant or _variant_of(registry, version), *filter(None, [against])]))
        stored = [model_of(evidence.store, run) for run in runs]
        for text in stored_sections(stored[0]):
            print(text, flush=True)
        try:
            stages = evidence.stages
        except CreditGLMError as error:
            print(f"\nTerm tests, effects and cross-tables need the rows of the run. {error}")
            return
    model, *others = with_training_rows(stored, [run.data.params["formula_name"] for run in runs], stages)
    for text in row_sections(model, table or (), stages.split.test.frame.head(intervals), stages.data.roles.group):
        print(text, flush=True)
    if others:
        print(section(f"{runs[0].info.run_name} against {against}", lambda: model.compare(others[0])))


def rows(study_file: StudyFile, output: Output, variant: Variant = None, version: Version = None) -> None:
    """Write a run's validated rows with their side of the split, their fold and their probability."""
    refuse_overwriting(output, study_file)
    with opened_registry(study_file) as registry:
        from creditglm.data.tables import overwriting
        from creditglm.data.tables.writing import write_frames
        from creditglm.store.artifacts import model_of
        from creditglm.training.reproduce import rows_of_run

        evidence = evidence_of(registry, version)
        run = evidence.variant(variant or _variant_of(registry, version))
        stages = evidence.stages
        found = rows_of_run(stages, model_of(evidence.store, run), evidence.models())
    overwriting.refuse_overwriting(output, [stages.study])  # its data may lie elsewhere than today's
    write_frames(found, output)
    print(f"Wrote {counted(stages.data.rows_used, 'row')} to {output}, with the probabilities of {run.info.run_name}.")


def _variant_of(registry: Registry, version: int | None) -> str | None:
    return registry.history().version(version).origin.variant if version else None
