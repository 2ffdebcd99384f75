"""What the stages share: their keys, and how they show a table in Dagster's UI."""

import re
from typing import Any

import dagster as dg
import pandas as pd

from creditglm.report.cells import cell_lines
from creditglm.study.schema import Study
from creditglm.tracking.runs import Author
from creditglm.workspace import system_user

BY_TAG = "creditglm/by"
_MOST_ROWS_SHOWN = 200


def identifier(name: str) -> str:
    """Dagster's names have no hyphens."""
    return name.replace("-", "_")


def key(study: Study, *path: str) -> dg.AssetKey:
    return dg.AssetKey([identifier(part) for part in (study.name, *path)])


def stage(study: Study, name: str, group: str, *inputs: str) -> dict[str, Any]:
    """The arguments of `dg.asset` for one stage of a study."""
    ins = {upstream: dg.AssetIn(key(study, upstream)) for upstream in inputs}
    return {"key": key(study, *name.split("/")), "group_name": identifier(group), "ins": ins}


def author_of(context: dg.AssetExecutionContext) -> Author:
    return Author(context.run.tags.get(BY_TAG) or system_user(), context.run.run_id)


def table_metadata(table: pd.DataFrame) -> dg.MetadataValue:
    """Users' text is escaped, so that it cannot become a link or a picture."""
    lines = [
        [re.sub(r"([^\w\s])", r"\\\1", " ".join(cell.split())) for cell in line]
        for line in cell_lines(table.head(_MOST_ROWS_SHOWN))
    ]
    lines.insert(1, ["---"] * len(lines[0]))
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))
