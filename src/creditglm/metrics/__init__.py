"""How good a set of probabilities is, and what decisions on them would bring."""
