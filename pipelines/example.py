"""The example study, for Dagster's own command line: `dagster dev` in the repository loads this."""

from creditglm.example import write_example
from creditglm.pipelines import build_definitions

defs = build_definitions([write_example()])
