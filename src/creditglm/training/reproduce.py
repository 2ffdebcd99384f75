"""Go back to the rows of an earlier run: to question its models, to report on one, or to hand the rows out."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.loans import LoanPart
from creditglm.errors import DataError
from creditglm.models.fitted import FittedModel
from creditglm.models.model import Model
from creditglm.study.schema import Study
from creditglm.training.preparation import final_fold
from creditglm.training.stages import Stages


def stages_as_before(then: Study, now: Study, fingerprint: str) -> Stages:
    """The data may lie where it did, or where the study now says."""
    cause = "The data has changed since, or this release reads it differently."
    moved = then.split.model_copy(update={"test_data": then.split.test_data and now.split.test_data})
    targets = [then.target, then.target.with_history_at(now.target.history_source)]
    for data, split, target in dict.fromkeys(product([then.data, now.data], [then.split, moved], targets)):
        stages = Stages(then.model_copy(update={"data": data, "split": split, "target": target}))
        try:
            if stages.raw.fingerprint == fingerprint:
                return stages
        except DataError as error:
            cause = str(error)
    raise DataError(f"{cause} Point the study at a copy of the extract of that run.")


def with_training_rows(models: list[Model], formula_names: list[str], stages: Stages) -> list[FittedModel]:
    _, fold = final_fold(stages.split, stages.study)
    return [FittedModel(model.record, fold.spec(name), None) for model, name in zip(models, formula_names, strict=True)]


def rows_of_run(stages: Stages, model: Model, all_models: list[Model]) -> Iterator[pd.DataFrame]:
    """The validated rows in the order of their files, each with its side of the split and its probability."""
    split, data = stages.split, stages.data
    folds = pd.Series(np.argmax(split.folds, axis=0) + 1, split.train.frame.index, "Int8")[split.held_out]
    columns = list(dict.fromkeys([*split.train.frame, *split.test.frame]))
    described = partial(_described, model, all_models, folds, columns)
    if split.is_test is not None:
        yield from data.parts.beside(split.is_test).each(lambda both: described(*both), "Writing the rows")
    for parts, is_test in ((data.parts, False), (data.test_parts, True)) if data.test_parts else ():
        yield from parts.each(described, "Writing the rows", [np.broadcast_to(is_test, rows) for rows in parts.rows])


def _described(
    model: Model, all_models: list[Model], folds: pd.Series, columns: list[str], part: LoanPart, is_test: Mask
) -> pd.DataFrame:
    frame, test = part.loans.frame, part.loans.frame[is_test]
    probability, sides = np.empty(len(frame)), is_test.astype(np.int8)
    probability[~is_test] = model.prediction(frame[~is_test], extrapolating=True).probability
    probability[is_test] = model.prediction(test).probability
    by_formula = {
        one.record.layout.model_dump_json(): one for one in all_models
    }  # its links leave the same rows unscored
    sides[is_test] += np.isnan(sum(one.prediction(test).eta for one in by_formula.values()))
    added = {
        "sample": pd.Categorical.from_codes(sides, ["train", "test", "unscored test"]).astype("str"),
        "fold": folds.reindex(frame.index).mask(is_test).array,
        "probability": probability,
    }
    places = part.origin.frame(frame.index.to_numpy() - part.start).set_axis(frame.index)
    rows = pd.concat([places, frame.reindex(columns=columns)], axis="columns")
    return rows.assign(**{f"({name})" if name in rows else name: values for name, values in added.items()})
