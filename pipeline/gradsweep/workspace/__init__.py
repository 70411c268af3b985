"""The project folder: its settings, its DVC stages, and the runs that were trained in it."""
