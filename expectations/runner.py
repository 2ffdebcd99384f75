"""Run rules through Great Expectations, in memory and without its stores, docs or analytics."""

from collections.abc import Iterator
from dataclasses import replace

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from creditglm.arrays import Integers
from creditglm.expectations.rules import Rule

_PLACE = "creditglm_rule"
_LEAN = {"return_unexpected_index_query": False, "exclude_unexpected_values": True}


def broken_rules(rules: list[Rule], frame: pd.DataFrame) -> Iterator[tuple[Rule, Integers]]:
    """Each rule that fails, with the index of the rows at fault."""
    frame = frame.assign(**{name: values for rule in rules for name, values in rule.columns.items()})
    for rule, result in zip(rules, _results(rules, frame), strict=True):
        if error := _exception_in(result.exception_info):
            cause = f"{rule.expectation.expectation_type} could not run ({error})"
            cure = "Check that its column exists and has the type that it needs."
            yield replace(rule, cause=cause, cure=cure, on_fail="fail"), np.arange(0)
        elif not result.success:
            rows = result.result.get("unexpected_index_list") if rule.names_rows else None
            yield rule, np.array(rows or [], dtype=np.int64)


def _results(rules: list[Rule], frame: pd.DataFrame) -> list[ExpectationValidationResult]:
    if not rules:
        return []
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    asset = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("table").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})

    suite = gx.ExpectationSuite("study")
    suite.expectations = [  # set whole, as adding one by one compares each with all before it
        rule.expectation.copy(
            update={
                "id": None,
                "meta": {_PLACE: place},
                "result_format": {"result_format": "COMPLETE" if rule.names_rows else "BOOLEAN_ONLY"} | _LEAN,
            }
        )
        for place, rule in enumerate(rules)
    ]
    results = batch.validate(suite).results  # not in the suite's order
    return sorted(results, key=lambda result: result.expectation_config.meta[_PLACE])  # type: ignore[union-attr]


def _exception_in(info: dict | None) -> str | None:
    """Its type alone, since its message can quote a borrower's value."""
    for entry in [info or {}, *(info or {}).values()]:
        if hasattr(entry, "get") and entry.get("raised_exception"):
            if "does not exist" in entry.get("exception_message", ""):
                return "there is no such column"
            lines = entry.get("exception_traceback", "").splitlines()
            return next((line.split(":")[0] for line in lines if line.split(":")[0].endswith("Error")), "an error")
    return None
