"""What the report shows of a run: its cost landscape, its fit and its weights. Nothing here draws."""
