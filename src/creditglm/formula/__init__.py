"""R formulas: their grammar, their term algebra and the functions that they may call."""
