"""The six stages, load to evaluate: functions from values to values."""
