"""Expand a study into the models to fit."""

from dataclasses import dataclass

from creditglm.study.options import LinkName, Penalty
from creditglm.study.schema import FormulaSpec, Study

_LOGIT_ONLY: tuple[LinkName, ...] = ("logit",)


@dataclass(frozen=True)
class Variant:
    formula_name: str
    formula: str
    link: LinkName

    @property
    def name(self) -> str:
        return f"{self.formula_name}-{self.link}"


def variants_of(study: Study) -> list[Variant]:
    """Every formula under every link; a penalised one under logit alone."""
    return [
        Variant(name, spec.formula, link)
        for name, spec in study.formulas.items()
        for link in (_LOGIT_ONLY if spec.penalty else dict.fromkeys(study.links))
    ]


def penalty_of(spec: FormulaSpec) -> Penalty | None:
    return Penalty(**spec.model_dump(exclude={"formula"})) if spec.penalty else None
