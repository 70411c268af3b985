"""How good a model is: its metrics, its threshold, and its predictions for new rows."""
