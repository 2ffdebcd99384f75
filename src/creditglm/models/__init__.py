"""Fitted models: how they are made, stored, scored and read."""
