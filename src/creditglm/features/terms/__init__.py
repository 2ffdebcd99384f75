"""One class for each kind of term that learns from training rows."""
