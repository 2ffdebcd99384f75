"""From a probability to a decision with its points and reasons; for files, in SQL and over REST."""
