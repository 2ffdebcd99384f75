"""The study file: what is fitted, on which data, under which rules."""
