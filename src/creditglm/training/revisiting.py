"""Give stored models their training rows back, so that they can be questioned."""

from creditglm.encoding.sample import Sample
from creditglm.models.fitted import FittedModel
from creditglm.models.fitting import Plan
from creditglm.models.model import Model
from creditglm.study.schema import Study
from creditglm.training.splitting import Split
from creditglm.training.variants import penalty_of


def with_training_rows(models: list[Model], formula_names: list[str], split: Split, study: Study) -> list[FittedModel]:
    roles = split.data.roles
    sample = Sample(split.train, roles.options)
    return [
        FittedModel(model.record, Plan(roles.formulas[name], sample, penalty_of(study.formulas[name])), None)
        for model, name in zip(models, formula_names, strict=True)
    ]
