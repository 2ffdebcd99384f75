"""Plots, text tables and the validation report."""
