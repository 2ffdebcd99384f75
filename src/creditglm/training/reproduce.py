"""Go back to the rows of an earlier run: to question its models, to report on one, or to hand the rows out."""

from itertools import product

import numpy as np
import pandas as pd

from creditglm.errors import DataError
from creditglm.features.sample import Sample
from creditglm.models.fitted import FittedModel
from creditglm.models.model import Model
from creditglm.study.schema import Study
from creditglm.training.preparation import specify_as_in_study
from creditglm.training.stages import Stages


def stages_as_before(then: Study, now: Study, fingerprint: str) -> Stages:
    """The data may lie where it did, or where the study now says."""
    cause = "The data has changed since, or this release reads it differently."
    moved = then.split.model_copy(update={"test_data": then.split.test_data and now.split.test_data})
    for data, split in dict.fromkeys(product([then.data, now.data], [then.split, moved])):
        stages = Stages(then.model_copy(update={"data": data, "split": split}))
        try:
            if stages.raw.fingerprint == fingerprint:
                return stages
        except DataError as error:
            cause = str(error)
    raise DataError(f"{cause} Point the study at a copy of the extract of that run.")


def with_training_rows(models: list[Model], formula_names: list[str], stages: Stages) -> list[FittedModel]:
    roles = stages.split.data.roles
    sample = Sample(stages.split.train, roles.options)
    return [
        FittedModel(model.record, specify_as_in_study(name, sample, stages.study, roles), None)
        for model, name in zip(models, formula_names, strict=True)
    ]


def rows_of_run(stages: Stages, model: Model, all_models: list[Model]) -> pd.DataFrame:
    """The validated rows in the order of their files, each with its side of the split and its probability."""
    split, tables = stages.split, stages.raw.tables
    is_judged = ~np.isnan(sum(one.prediction(split.test.frame).probability for one in all_models))
    folds = np.where(split.held_out, np.argmax(split.folds, axis=0) + 1, 0)
    added = {
        "sample": np.append(np.full(len(split.train), "train"), np.where(is_judged, "test", "unscored test")),
        "fold": pd.Series(np.pad(folds, (0, len(split.test))), dtype="Int8").replace(0, pd.NA).array,
        "probability": np.concatenate(
            [model.prediction(one.frame, one is split.train).probability for one in (split.train, split.test)]
        ),
    }
    rows = pd.concat(
        table.origin.frame(loans.frame.index.to_numpy()).join(loans.frame)
        for table, loans in ((tables[0], split.train), (tables[-1], split.test))
    )
    rows = rows.assign(**{f"({name})" if name in rows else name: values for name, values in added.items()})
    return (rows.sort_index() if len(tables) == 1 else rows).reset_index(drop=True)
