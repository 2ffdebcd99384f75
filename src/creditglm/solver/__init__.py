"""Binomial regression on a compact design: arrays in, a verified estimate out."""
