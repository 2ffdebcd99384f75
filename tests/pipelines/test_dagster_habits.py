"""Single assets, re-execution, checks and sensors, on a real instance."""

import os
from unittest import mock

import dagster as dg
import pytest

import creditglm
from creditglm.assets.resources import StoreResource
from creditglm.errors import StoreError
from creditglm.pipelines import build_definitions
from creditglm.pipelines.new_data import MOST_TRIES
from support import book, cli, edit, history, store_of, stored_bytes, training_job, write_study


@pytest.fixture
def instance(tmp_path):
    (tmp_path / "dagster").mkdir()
    with dg.instance_for_test(temp_dir=str(tmp_path / "dagster")) as instance:
        yield instance


def materialize(study, instance, *names, tags=None):
    definitions = build_definitions([study])
    job = definitions.resolve_job_def("train_book")
    selection = [dg.AssetKey(["book", *name.split("/")]) for name in names] or None
    return job.execute_in_process(instance=instance, asset_selection=selection, raise_on_error=False, tags=tags)


def failed_checks(result):
    return {(one.asset_key.path[-1], one.check_name) for one in result.get_asset_check_evaluations() if not one.passed}


def refusal(result):
    return result.get_step_failure_events()[0].step_failure_data.user_failure_data.description


@pytest.mark.parametrize(
    "name", ["validated_data", "split", "fit/full_logit", "evaluation", "comparison", "registered_model"]
)
def test_one_asset_by_itself(tmp_path, instance, name):
    study = write_study(tmp_path, book().assign(notes="private-remark"))
    result = materialize(study, instance, name)
    assert result.success
    assert [event.asset_key.path[1:] for event in result.get_asset_materialization_events()] == [name.split("/")]
    assert len(history(study)["versions"]) == (name == "registered_model")
    assert {run.info.status for run in store_of(study).runs("")} <= {"FINISHED"}
    on_disk = b"".join(path.read_bytes() for path in (tmp_path / "dagster").rglob("*") if path.is_file())
    assert b"private-remark" not in stored_bytes(study) + on_disk
    if name == "comparison":
        assert "no finished run" in cli("compare", study, code=1)


def test_no_single_asset_fits_data_that_fails(tmp_path, instance):
    study = write_study(tmp_path, expect={"age": {"max": 100}})
    assert materialize(study, instance).success
    book().assign(age=150).to_csv(tmp_path / "loans.csv", index=False)
    result = materialize(study, instance, "fit/full_logit")
    assert not result.get_asset_materialization_events()
    assert "are above 100" in refusal(result)


def test_re_execution_from_a_failure(tmp_path, instance):
    study = write_study(tmp_path)
    job = dg.build_reconstructable_job("support", "training_job", (str(study),))
    with mock.patch("creditglm.assets.comparison.log_training", side_effect=StoreError("MLflow is away.")):
        failed = dg.execute_job(job, instance)
    assert refusal(failed) == "MLflow is away."
    again = dg.execute_job(
        job, instance, reexecution_options=dg.ReexecutionOptions.from_failure(failed.run_id, instance)
    )
    assert [event.asset_key.path[1] for event in again.get_asset_materialization_events()] == [
        "comparison",
        "registered_model",
    ]
    assert creditglm.run(study).is_new_version is False


def test_materialize_all_before_there_is_a_champion(tmp_path, instance):
    definitions = build_definitions([write_study(tmp_path, monitoring={"data": "loans.csv"})])
    result = definitions.resolve_job_def("monitor_book").execute_in_process(instance=instance)
    assert not result.get_asset_materialization_events()
    [observed] = result.get_asset_observation_events()
    assert "no champion" in observed.asset_observation_data.asset_observation.metadata["notes"].value


def test_what_went_wrong_is_not_green_and_checks_point_at_their_own_run(tmp_path, instance):
    assert not failed_checks(materialize(write_study(tmp_path), instance))
    formulas = {"good": "default ~ rate", "bad": "default ~ log(rate - 10)"}
    keys = {"expect": {"age": {"max": 36, "on_fail": "drop"}}, "gates": {"min_auc": 0.99}}
    result = materialize(write_study(tmp_path, book(2000), formulas=formulas, **keys), instance)
    assert failed_checks(result) == {
        ("validated_data", "rows_kept"),
        ("bad_logit", "can_win"),
        ("registered_model", "gates"),
    }
    refused = materialize(write_study(tmp_path, expect={"age": {"max": 36}}), instance)
    assert "are above 36" in refusal(refused)
    for one in (result, refused):
        assert {check.target_materialization_data.run_id for check in one.get_asset_check_evaluations()} == {one.run_id}

    [made] = result.asset_materializations_for_node("book__registered_model")
    assert "/#/models/book/versions/2" in made.metadata["mlflow_version"].value
    assert "/version-2/report.html" in made.metadata["report"].value
    settings = {"version": 2, "by": "validator", "reason": "seen"}
    approval = build_definitions([tmp_path / "study.yaml"]).resolve_job_def("approve_book")
    sentence = refusal(approval.execute_in_process(settings, instance, raise_on_error=False))
    assert (sentence.startswith("Version 2 has not passed"), "waive: [auc]" in sentence, "--" in sentence) == (
        True,
        True,
        False,
    )


class Sensor:
    def __init__(self, study, instance, name):
        self.definitions, self.instance, self.cursor = build_definitions([study]), instance, None
        self.sensor, self.keys = self.definitions.resolve_sensor_def(name), set()

    def tick(self):
        context = dg.build_sensor_context(
            self.instance,
            cursor=self.cursor,
            definitions=self.definitions,
            resources={"creditglm_store": StoreResource()},
        )
        result = self.sensor.evaluate_tick(context)
        self.cursor = result.cursor
        return result

    def request(self):
        """Over two looks, and as the daemon would take it."""
        fresh = [one for _ in range(2) for one in self.tick().run_requests if one.run_key not in self.keys]
        self.keys.update(one.run_key for one in fresh)
        return fresh[0] if fresh else None


@pytest.mark.processes
def test_the_data_sensor_goes_by_the_last_finished_training(tmp_path, instance):
    (tmp_path / "book").mkdir()
    book().to_csv(tmp_path / "book" / "first.csv", index=False)
    sensor = Sensor(
        study := write_study(tmp_path, data="book/*.csv", expect={"age": {"max": 100}}), instance, "new_data_book"
    )
    assert materialize(study, instance).success
    assert sensor.request() is None

    book(seed=1).to_csv(extra := tmp_path / "book" / "extra.csv", index=False)
    with mock.patch("creditglm.training.stages.fit_variant", side_effect=MemoryError):
        for _ in range(MOST_TRIES):
            assert not materialize(study, instance, tags=sensor.request().tags).success
    assert sensor.request() is None
    assert "did not finish" in sensor.tick().skip_message

    for _ in range(2):  # a file that does not belong comes and goes, twice
        book(seed=2).to_csv(extra, index=False)
        os.utime(extra, (1e9, 1e9))
        assert materialize(study, instance, tags=sensor.request().tags).success
        extra.unlink()
        assert materialize(study, instance, tags=sensor.request().tags).success
        assert sensor.request() is None

    book().assign(age=150).to_csv(extra, index=False)
    assert not materialize(study, instance, tags=sensor.request().tags).success
    assert sensor.request() is None


def test_the_standing_and_a_broken_study_show_in_dagster(live, instance):
    sensor = Sensor(live, instance, "standing_book")
    [seen] = sensor.tick().asset_events
    assert (seen.metadata["status"].value, seen.metadata["champion"].value) == ("champion", "version 1")
    assert not sensor.tick().asset_events
    edit(live, links=["logti"])
    [check] = sensor.tick().asset_events
    assert (check.passed, "logit" in check.metadata["problem"].value) == (False, True)
    edit(live, links=["logit"])
    assert [check.passed for check in sensor.tick().asset_events] == [True]


def test_a_smooth_fit_shows_one_row_for_each_term(tmp_path):
    study = write_study(tmp_path, formulas={"smooth": "default ~ s(rate) + s(age) + home"})
    result = training_job(study).execute_in_process()
    [metadata] = [
        event.materialization.metadata
        for event in result.get_asset_materialization_events()
        if event.asset_key.path[1] == "fit"
    ]
    first_cells = {
        key: [line.split(" | ")[0][2:] for line in metadata[key].value.splitlines()[2:]]
        for key in ("coefficients", "smooth_terms")
    }
    assert (len(first_cells["coefficients"]), len(first_cells["smooth_terms"])) == (3, 2)
