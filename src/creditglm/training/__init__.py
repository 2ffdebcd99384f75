"""The stages of a training run, as functions from data to data."""
