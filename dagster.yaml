# Settings for Dagster's own commands, run from this folder.
telemetry:
  enabled: false
nux:
  enabled: false
# Capturing each step's output starts two more processes for it, and repeats the progress lines.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
