"""What the stages share: their keys, and how they show a table in Dagster's UI."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
import pandas as pd

from creditglm.errors import CreditGLMError
from creditglm.markdown import markdown_text
from creditglm.report.cells import markdown_table
from creditglm.study.schema import Study
from creditglm.tracking.runs import Author
from creditglm.workspace import system_user

Metadata = dict[str, Any]
BY_TAG = "creditglm/by"
RESUMES_TAG = "creditglm/resumes"  # the id of the run that first began this work
_MOST_ROWS_SHOWN = 200


def identifier(name: str) -> str:
    """Dagster's names have no hyphens."""
    return name.replace("-", "_")


def training_job_name(study: Study) -> str:
    return f"train_{identifier(study.name)}"


def monitoring_job_name(study: Study) -> str:
    return f"monitor_{identifier(study.name)}"


def key(study: Study, *path: str) -> dg.AssetKey:
    return dg.AssetKey([identifier(part) for part in (study.name, *path)])


def stage(study: Study, name: str, *inputs: str) -> dict[str, Any]:
    """The arguments of `dg.asset` for one stage of a study."""
    ins = {upstream: dg.AssetIn(key(study, upstream)) for upstream in inputs}
    return {"key": key(study, *name.split("/")), "group_name": identifier(study.name), "ins": ins}


def author_in(run: dg.DagsterRun) -> Author:
    """A resumed run goes by the first one's id, and so takes up its MLflow runs."""
    return Author(run.tags.get(BY_TAG) or system_user(), run.tags.get(RESUMES_TAG, run.run_id))


@contextmanager
def refusing() -> Iterator[None]:
    """Dagster opens a `Failure` on its description, and any other error on a stack trace."""
    try:
        yield
    except CreditGLMError as refusal:
        raise dg.Failure(str(refusal), allow_retries=False) from refusal


def lines_metadata(lines: Iterable[object]) -> dg.MetadataValue:
    """One a line, which plain text would not keep."""
    return dg.MetadataValue.md("\n".join(f"- {markdown_text(str(line))}" for line in lines) or "none")


def table_metadata(table: pd.DataFrame) -> dg.MetadataValue:
    return dg.MetadataValue.md(markdown_table(table.head(_MOST_ROWS_SHOWN)))
