"""Hold new batches of loans against a version."""
