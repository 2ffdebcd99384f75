"""Draft a study from a table, for `creditglm init`."""
