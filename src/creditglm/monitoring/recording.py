"""Monitor a version, and keep the results in MLflow: a run for each period, and one for the version."""

import hashlib
from dataclasses import replace

from mlflow.entities import Run

from creditglm.data.tables.writing import write_frame
from creditglm.errors import counted
from creditglm.markdown import code_block, markdown_text
from creditglm.monitoring.batches import Batch, MonitoringResult, observe
from creditglm.monitoring.periods import Findings, with_tests
from creditglm.notices import notify
from creditglm.registry.champion import Champion
from creditglm.registry.registry import Registry
from creditglm.report.cells import text_table
from creditglm.store.client import KIND_TAG, LONGEST_TAG, TRAINING_LAYOUT, Store, store_errors
from creditglm.tracking.metric_names import metric_key

FINDINGS, BACKTEST = "findings.json", "backtest.html"
_IDENTITY_TAG, _UNSENT_TAG = "creditglm.readings", "creditglm.notice_unsent"
_STALE = "These rows are on record as they are, and are not recorded again. Has the feed stopped?"


def monitor(registry: Registry, batch: Batch, version: int | None = None) -> MonitoringResult:
    """The champion by default."""
    with store_errors():
        store, model = registry.store, registry.load(version)
        champion = Champion(model.version, model, registry.footprint(model.version))
    result = observe(champion, store.study, batch)
    with store_errors(), store.workspace.lock("monitoring"):
        log = PeriodLog(store, result.version)
        kept, notes = _against_the_record(log, result, batch)
        result = replace(result, notes=[*result.notes, *notes])
        is_news = [
            log.replace(period, found, result.batch) for period, found in result.periods.items() if period not in kept
        ]
        run, identity = log.version_run(), _identity(result.whole)
        if any(is_news):
            latest = next(reversed(log.runs().values()))
            tags = {"latest_period": latest.data.params["period"], "latest_alerts": latest.data.tags["alerts"]}
            for key, value in tags.items():
                store.client.set_tag(run.info.run_id, key, value, synchronous=True)
        elif is_news:
            result = replace(result, notes=[*result.notes, _STALE])
        if result.alerts and (any(is_news) or run.data.tags.get(_UNSENT_TAG) == identity):
            store.client.set_tag(run.info.run_id, _UNSENT_TAG, identity, synchronous=True)
            if notify(store.study, "monitoring_alert", "; ".join(result.alerts)):
                store.client.delete_tag(run.info.run_id, _UNSENT_TAG)
    return result


def _against_the_record(log: PeriodLog, result: MonitoringResult, batch: Batch) -> tuple[set[str], list[str]]:
    """The periods whose record must not give way to stray rows or to a look without outcomes; and what to say."""
    kept, notes = set(), []
    for period, run in log.runs().items():
        if (found := result.periods.get(period)) is None:
            continue
        rows, outcomes = run.data.metrics["rows"], run.data.metrics["rows_with_outcomes"]
        is_a_part, is_a_side_effect = found.rows < rows / 2, len(result.periods) > 1 or batch.only is not None
        loses_outcomes = outcomes > 0 and not found.rows_with_outcomes
        on_record = f"{period} had {rows:,.0f} rows on record, {outcomes:,.0f} with outcomes"
        here = f"these {found.rows:,}, {found.rows_with_outcomes:,} with outcomes"
        if not batch.period and (loses_outcomes or (is_a_part and is_a_side_effect)):
            kept.add(period)
            notes.append(f"{on_record}, and keeps them. To record {here}, give them alone with --period {period}.")
        elif is_a_part or loses_outcomes:
            notes.append(f"{on_record}. They are replaced by {here}.")
    return kept, notes


class PeriodLog:
    """The periods of one version."""

    def __init__(self, store: Store, version: int) -> None:
        self._store, self._version = store, version
        self._experiment = store.experiment(f"{store.study.name}.monitoring")

    def runs(self) -> dict[str, Run]:
        """By period, in order. Where a replacement was cut short, the newer counts."""
        finished = self._search("attributes.status = 'FINISHED'")
        return dict(sorted({run.data.params["period"]: run for run in reversed(finished)}.items()))

    def findings(self) -> dict[str, Findings]:
        runs = self.runs().items()
        return {
            period: Findings.model_validate_json(self._store.artifact(run.info.run_id, FINDINGS))
            for period, run in runs
        }

    def replace(self, period: str, found: Findings, batch: str) -> bool:
        """False if just these findings are on record already."""
        store, earlier = self._store, self._search(f"params.period = '{period}'")
        if any(
            run.data.tags[_IDENTITY_TAG] == _identity(found) and run.info.status == "FINISHED" for run in earlier[:1]
        ):
            return False
        alerts = list(map(str, found.alerts))
        tags = {
            KIND_TAG: "period",
            _IDENTITY_TAG: _identity(found),
            "alerts": "; ".join(alerts) or "none",
            "mlflow.note.content": _description(found),
        }
        name = f"{period}, {counted(len(alerts), 'alert')}, version {self._version}"
        run = store.create_run(self._experiment, name, {key: text[:LONGEST_TAG] for key, text in tags.items()})
        values = {"rows": found.rows, "rows_with_outcomes": found.rows_with_outcomes, "alerts": len(alerts)}
        readings = {metric_key(one.measure, one.subject.strip("()")): one.value for one in found.readings}
        limits = {
            metric_key(f"{one.measure}_threshold", one.subject.strip("()")): one.threshold for one in found.readings
        }
        month = int(period.replace("-", ""))
        metrics = [(key, value, month) for key, value in (values | readings | limits).items()]
        store.log_values(run, {"period": period, "version": self._version, "batch": batch}, metrics)
        with store.artifacts(run.run_id) as folder:
            (folder / FINDINGS).write_text(found.model_dump_json(), encoding="utf-8")
            write_frame(found.table(), folder / "readings.csv")
            if found.outcomes_by_grade:
                write_frame(with_tests(found.grade_totals()), folder / "grades.csv")
        store.client.set_terminated(run.run_id)
        for replaced in earlier:
            store.client.delete_run(replaced.info.run_id)
        return True

    def version_run(self) -> Run:
        name = f"version {self._version}"
        if runs := self._store.runs(f"attributes.run_name = '{name}'", experiment_id=self._experiment):
            return runs[-1]
        note = (
            f"Each period is a run of its own. `creditglm monitor --report` puts {BACKTEST} among the artifacts here."
        )
        run = self._store.create_run(self._experiment, name, {KIND_TAG: "monitoring", "mlflow.note.content": note})
        self._store.client.set_terminated(run.run_id)
        return self.version_run()

    def keep_backtest(self, page: str) -> None:
        with self._store.artifacts(self.version_run().info.run_id) as folder:
            (folder / BACKTEST).write_text(page, encoding="utf-8")

    @property
    def address(self) -> str:
        return f"{self._store.web_address}/#/experiments/{self._experiment}/runs{TRAINING_LAYOUT}"

    def _search(self, condition: str) -> list[Run]:
        ours = f"tags.`{KIND_TAG}` = 'period' and params.version = '{self._version}'"
        return self._store.runs(f"{ours} and {condition}", experiment_id=self._experiment)


def _identity(found: Findings) -> str:
    """The same rows are news again once their loans have matured, or a threshold has changed."""
    return hashlib.sha256(found.model_dump_json().encode()).hexdigest()[:16]


def _description(found: Findings) -> str:
    alerts = "\n".join(f"- **{markdown_text(str(alert))}**" for alert in found.alerts[:15]) or "No alerts."
    table = found.table().sort_values("alert", ascending=False, kind="stable").head(30)
    legend = "A reading alerts when it is further from its reference than its threshold. readings.csv has them all."
    return "\n\n".join([alerts, *map(markdown_text, found.notes), legend, code_block(text_table(table))])
