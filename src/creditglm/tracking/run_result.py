"""The last step of a training run, and what the run hands back."""

import math
from dataclasses import dataclass

import pandas as pd

from creditglm.errors import counted
from creditglm.models.model import Model
from creditglm.models.summary import Summary
from creditglm.notices import notify
from creditglm.registry.gates import Gate
from creditglm.registry.record import ApprovalRecord
from creditglm.registry.registration import register
from creditglm.report.leaderboard import leaderboard_text
from creditglm.store.client import Store, store_errors
from creditglm.tracking.runs import failing_with
from creditglm.tracking.training import LoggedRun
from creditglm.training.boosting import Benchmark
from creditglm.training.evaluation import VariantResult
from creditglm.training.fits import FailedFit


@dataclass(frozen=True)
class RunResult:
    name: str
    winner: str
    registered_version: int
    is_new_version: bool
    standing: str
    gates: list[Gate]
    caveats: list[str]
    leaderboard: pd.DataFrame
    models: dict[str, Model]  # by variant
    counts: dict[str, int]
    mlflow_run_id: str
    variants: list[dict[str, object]]
    benchmark: Benchmark | None

    @property
    def failed_gates(self) -> list[str]:
        return [gate.name for gate in self.gates if not gate.passed]

    def to_dict(self) -> dict[str, object]:
        plain = ("registered_version", "is_new_version", "standing", "failed_gates", "caveats", "winner")
        about = {name: getattr(self, name) for name in (*plain, "mlflow_run_id", "counts", "variants")}
        return about | {"gates": [gate.model_dump() for gate in self.gates]}

    def summary(self) -> Summary:
        """What the command prints."""
        number, sections = self.registered_version, [leaderboard_text(self.leaderboard)]
        sections += [f"The winner is {self.winner}.", self.models[self.winner].summary()]
        if benchmark := self.benchmark:
            gain = f"{benchmark.auc_gain.value:+.4f} against the winner (p = {benchmark.auc_gain.p_value:.3g})"
            sections.append(f"Gradient boosting has a test AUC of {benchmark.auc:.4f}, {gain}.")
        for heading, lines in {"Gates": [gate.line for gate in self.gates], "To weigh": self.caveats}.items():
            sections += ["\n  ".join([heading, *lines])] if lines else []
        if self.is_new_version:
            sections.append(f"Registered {self.name} version {number} as the challenger.")
        else:
            same = f"version {number} ({self.standing})"
            sections.append(f"The data and the study are those of {same}, so no version was added.")
        return Summary("\n\n".join(sections))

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
        standing = ApprovalRecord(store).history().standing(version.number)
        store.client.set_tag(logged.run_id, "registered_version", version.number, synchronous=True)
        store.client.set_terminated(logged.run_id)
    if is_new:
        failed = ", ".join(gate.name for gate in version.failed_gates)
        gates = f"It failed these gates: {failed}." if failed else "It passed its gates."
        to_weigh = f" Its report has {counted(len(logged.caveats), 'point')} to weigh." if logged.caveats else ""
        text = f"Version {version.number} ({winner}) awaits approval. {gates}{to_weigh}"
        notify(store.study, "challenger_waiting", text)
    return RunResult(
        name=store.study.name,
        winner=winner,
        registered_version=version.number,
        is_new_version=is_new,
        standing=standing,
        gates=list(version.gates.values()),
        caveats=logged.caveats,
        leaderboard=comparison.leaderboard,
        models={result.variant.name: result.model for result in comparison.ranked},
        counts=evaluation.counts,
        mlflow_run_id=logged.run_id,
        variants=[_described(one, logged) for one in comparison.ranked + evaluation.failed],
        benchmark=logged.assessment.benchmark,
    )


def _described(result: VariantResult | FailedFit, logged: LoggedRun) -> dict[str, object]:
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
    fitted = {"status": "fitted", "estimator": result.model.record.estimator, "cannot_win": result.ineligible}
    return {**about, **fitted, "coefficients": coefficients, "metrics": result.metrics}
