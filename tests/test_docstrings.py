"""Every public name has its parameters, what it returns and an example in its docstring, and the examples run."""

import doctest
import inspect
import re

import pytest

import creditglm
from creditglm.models.api import Grid
from creditglm.models.fitted import FittedModel
from creditglm.pipelines import build_definitions
from creditglm.tracking.run_result import RunResult

PUBLIC = [*(getattr(creditglm, name) for name in creditglm.__all__), FittedModel, Grid, RunResult, build_definitions]
FOR_THE_PRODUCT_ITSELF = {"agrees_with", "changed", "prediction", "FittedModel.fit"}


def with_methods(public):
    members = (getattr(public, name) for name in vars(public) if name[0] != "_") if inspect.isclass(public) else ()
    own = (one for one in members if inspect.isfunction(one) and one.__module__.startswith("creditglm"))
    return [public, *(one for one in own if not {one.__name__, one.__qualname__} & FOR_THE_PRODUCT_ITSELF)]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_it_is_documented_and_its_examples_run(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documented = with_methods(public)
    for one in documented:
        assert ">>> " in one.__doc__
        if inspect.isroutine(one):
            described, _ = inspect.getdoc(one).split("Returns\n")
            for name in set(inspect.signature(one).parameters) - {"self"}:
                assert re.search(rf"^(\w+, )*{name}\b", described, re.MULTILINE), f"{one.__qualname__} lacks {name}"
    text = "\n\n".join(inspect.getdoc(one) for one in documented)
    examples = doctest.DocTestParser().get_doctest(text, {}, public.__name__, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
