"""Everything that a run concludes, gathered for MLflow and the report."""

from dataclasses import dataclass

from creditglm.evaluation.scored import times_odds
from creditglm.study.schema import Study
from creditglm.training.boosting import Benchmark, boosted_benchmark
from creditglm.training.champion import Arena, Champion, Duel, LostChampion
from creditglm.training.footprint import Footprint
from creditglm.training.gates import Gate, champion_gate, own_gates
from creditglm.training.judging import Evaluation
from creditglm.training.ranking import Comparison, compare


@dataclass(frozen=True)
class Assessment:
    study: Study
    comparison: Comparison
    gates: dict[str, list[Gate]]  # by variant, since a user may register any of them
    champion: Champion | LostChampion | None
    duel: Duel | str | None  # the subject's
    footprint: Footprint
    benchmark: Benchmark | None

    @property
    def champion_version(self) -> int | None:
        return self.champion.version if self.champion else None

    @property
    def evaluation(self) -> Evaluation:
        return self.comparison.evaluation


def assess(
    evaluation: Evaluation, study: Study, champion: Champion | LostChampion | None, subject: str | None = None
) -> Assessment:
    comparison, split = compare(evaluation, study, subject), evaluation.split
    arena = Arena(champion, split.test) if champion else None
    duels, gates = {}, {}
    for judged in comparison.ranked:
        name, model = judged.variant.name, judged.model
        duels[name] = arena.duel(model, times_odds(judged.fit.test, model.record.odds_factor)) if arena else None
        gates[name] = [*own_gates(judged, split, study.gates), champion_gate(duels[name], study.gates)]
    return Assessment(
        study,
        comparison,
        gates,
        champion,
        duels[comparison.subject.variant.name],
        Footprint.of(split.train.frame, split.data.roles),
        boosted_benchmark(comparison, study.split.seed) if study.benchmark else None,
    )
