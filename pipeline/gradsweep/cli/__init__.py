"""Argument handling, terminal output, and the files between DVC stages."""
