"""Sources of truth and stand-ins that the tests and benchmarks share."""
