"""R formulas: their grammar and their term algebra."""
