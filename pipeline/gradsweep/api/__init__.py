"""gradsweep from Python. Importing this imports none of MLflow, Hydra or DVC."""
