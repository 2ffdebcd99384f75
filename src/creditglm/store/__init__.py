"""A study's MLflow store, which tracking, the registry and monitoring share."""
