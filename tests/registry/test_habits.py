"""MLflow's registry, changed by hand."""

import re
import shutil

import pytest

import creditglm
import habits
from support import store_of


@pytest.fixture(scope="module")
def _two_versions(tmp_path_factory):
    return habits.two_versions(tmp_path_factory.mktemp("two"))


@pytest.mark.parametrize("habit", habits.ALL, ids=lambda habit: habit.__name__)
def test_habit(_two_versions, tmp_path, habit):  # noqa: PT019
    habit(shutil.copytree(_two_versions.parent, tmp_path / "copy") / _two_versions.name)


def test_an_alias_before_any_champion_is_taken_off(trained):
    registry, client, name = habits.opened(trained)
    client.set_registered_model_alias(name, "champion", "1")
    registry.settle()
    assert "champion" not in client.get_registered_model(name).aliases
    with pytest.raises(creditglm.CreditGLMError, match="no champion yet"):
        creditglm.load(trained)


def test_a_training_run_is_told_apart_and_explains_itself(trained):
    store = store_of(trained)
    run = store.latest_training_run()
    assert re.fullmatch(r"version 1, full-logit, \d{4}-\d\d-\d\d \d\d:\d\d", run.info.run_name)
    assert run.data.tags["mlflow.note.content"].startswith(
        "The winner is full-logit. It has the best log loss out of fold"
    )
    assert "a step is the cutoff in percent" in store.variant_run(run, "small-logit").data.tags["mlflow.note.content"]
    [model] = store.client.search_logged_models([store.experiment_id])
    assert (model.name, model.source_run_id) == ("version 1", run.info.run_id)
