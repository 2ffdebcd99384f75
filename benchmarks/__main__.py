"""Print the table of docs/benchmarks.md, or the named parts of it."""

import sys

from benchmarks import (
    accuracy,
    binning,
    fitting,
    large,
    outcomes,
    predicting,
    selection,
    smooth,
    steadiness,
    whole_runs,
)

PARTS = {
    "fit": fitting.measure,
    "predict": predicting.measure,
    "bins": binning.measure,
    "smooth": smooth.measure,
    "select": selection.measure,
    "outcomes": outcomes.measure,
    "run": whole_runs.small,
    "run-1m": whole_runs.large,
    "run-10m": whole_runs.huge,
    "exact-10m": large.against_memory,
    "run-100m": large.beyond_memory,
    "spark": large.against_spark_and_h2o,
    "accuracy": accuracy.measure,
    "flips": steadiness.flips,
    "cards": selection.ginis,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(PARTS)}.")
print("| work | peer | the peer takes | we take | our speed |\n|---|---|---|---|---|")
for name in sys.argv[1:] or PARTS:
    for line in PARTS[name]():
        print(line, flush=True)
