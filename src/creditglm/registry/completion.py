"""The last step of a training run, and what the run hands back."""

import math
from dataclasses import dataclass

import pandas as pd

from creditglm.models.model import Model
from creditglm.registry.ledger import Ledger
from creditglm.registry.versions import register
from creditglm.registry.webhook import notify
from creditglm.tracking.runs import failing_with
from creditglm.tracking.store import Store, store_errors
from creditglm.tracking.training import LoggedRun
from creditglm.training.fits import FailedFit
from creditglm.training.gates import Gate
from creditglm.training.judging import Judged


@dataclass(frozen=True)
class RunResult:
    winner: str
    registered_version: int
    is_new_version: bool
    standing: str
    gates: list[Gate]
    leaderboard: pd.DataFrame
    models: dict[str, Model]  # by variant
    counts: dict[str, int]
    mlflow_run_id: str
    variants: list[dict[str, object]]

    def to_dict(self) -> dict[str, object]:
        plain = ("registered_version", "is_new_version", "winner", "mlflow_run_id", "counts", "variants")
        return {name: getattr(self, name) for name in plain} | {"gates": [gate.model_dump() for gate in self.gates]}

    def __repr__(self) -> str:
        return f"<run: {self.winner} won, and is version {self.registered_version} ({self.standing})>"

    def _repr_html_(self) -> str:
        return self.leaderboard.to_html()


def register_winner(store: Store, logged: LoggedRun) -> RunResult:
    comparison, evaluation = logged.assessment.comparison, logged.assessment.evaluation
    winner = comparison.winner.variant.name
    with store_errors(), failing_with(store, logged.run_id):
        training, variant = map(store.client.get_run, (logged.run_id, logged.variant_run_ids[winner]))
        version, is_new = register(store, training, variant, training.data.tags["mlflow.user"])
        standing = Ledger(store).history().standing(version.number)
        store.client.set_tag(logged.run_id, "registered_version", version.number, synchronous=True)
        store.client.set_terminated(logged.run_id)
    if is_new:
        failed = ", ".join(gate.name for gate in version.failed_gates)
        gates = f"It failed these gates: {failed}." if failed else "It passed its gates."
        notify(store.study, "challenger_waiting", f"Version {version.number} ({winner}) awaits approval. {gates}")
    return RunResult(
        winner=winner,
        registered_version=version.number,
        is_new_version=is_new,
        standing=standing,
        gates=list(version.gates.values()),
        leaderboard=comparison.leaderboard,
        models={judged.variant.name: judged.model for judged in comparison.ranked},
        counts=evaluation.counts,
        mlflow_run_id=logged.run_id,
        variants=[_described(one, logged) for one in comparison.ranked + evaluation.failed],
    )


def _described(result: Judged | FailedFit, logged: LoggedRun) -> dict[str, object]:
    variant = result.variant
    about = {
        "name": variant.name,
        "formula": variant.formula,
        "link": variant.link,
        "mlflow_run_id": logged.variant_run_ids[variant.name],
    }
    if isinstance(result, FailedFit):
        return {**about, "status": "failed", "reason": result.reason, "coefficients": [], "metrics": {}}
    coefficients = [
        {"term": term} | {key: value if math.isfinite(value) else None for key, value in figures.items()}
        for term, figures in result.model.coefficient_table().to_dict("index").items()
    ]
    fitted = {"status": "fitted", "estimator": result.model.record.estimator, "cannot_win": result.barred}
    return {**about, **fitted, "coefficients": coefficients, "metrics": result.metrics}
