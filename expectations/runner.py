"""Run rules through Great Expectations, in memory and without its stores, docs or analytics."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch import Batch
from great_expectations.data_context import AbstractDataContext
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.validator.validator import Validator

from creditglm.arrays import Integers
from creditglm.expectations.rules import Rule

_PLACE = "creditglm_rule"
_ONE_AT_A_TIME = threading.Lock()  # Great Expectations does not promise to be safe in threads


def broken_rules(rules: list[Rule], frame: pd.DataFrame) -> Iterator[tuple[Rule, Integers]]:
    """Each rule that fails, with the index of the rows at fault."""
    if derived := {name: values for rule in rules for name, values in rule.columns.items()}:
        frame = pd.concat([frame, pd.DataFrame(derived, frame.index, copy=False)], axis="columns")
    for rule, result in zip(rules, _results(rules, frame, "BOOLEAN_ONLY"), strict=True):
        if error := _exception_in(result.exception_info):
            cause = f"{rule.expectation.expectation_type} could not run ({error})"
            cure = "Check that its column exists and has the type that it needs."
            yield replace(rule, cause_alone=cause, cure=cure, on_fail="fail"), np.arange(0)
        elif not result.success:  # finding the rows costs far more than the verdict
            found = _results([rule], frame, "COMPLETE")[0].result if rule.names_rows else {}
            yield rule, np.array(found.get("unexpected_index_list") or [], dtype=np.int64)


def _results(rules: list[Rule], frame: pd.DataFrame, detail: str) -> list[ExpectationValidationResult]:
    if not rules:
        return []
    configurations = [rule.expectation.configuration for rule in rules]
    for place, configuration in enumerate(configurations):
        configuration.meta = {_PLACE: place}
    form = {"result_format": detail, "return_unexpected_index_query": False, "exclude_unexpected_values": True}
    with _ONE_AT_A_TIME:
        # A batch from a data source would hash the whole table twice for every call.
        validator = Validator(engine := PandasExecutionEngine(), data_context=_context(), batches=[Batch(data=frame)])
        results = validator.graph_validate(configurations, {"result_format": form})  # not in the order given
    vars(engine).clear()  # it refers to itself, and would keep the frame until the garbage collector comes
    return sorted(results, key=lambda result: result.expectation_config.meta[_PLACE])  # type: ignore[union-attr]


@cache
def _context() -> AbstractDataContext:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    return gx.get_context(config, mode="ephemeral")


def _exception_in(info: dict | None) -> str | None:
    """Its type alone, since its message can quote a borrower's value."""
    for entry in [info or {}, *(info or {}).values()]:
        if hasattr(entry, "get") and entry.get("raised_exception"):
            if "does not exist" in entry.get("exception_message", ""):
                return "there is no such column"
            lines = entry.get("exception_traceback", "").splitlines()
            return next((line.split(":")[0] for line in lines if line.split(":")[0].endswith("Error")), "an error")
    return None
