"""Every data rule, run by Great Expectations."""
