"""The compiled, threaded pass. Importing its kernel imports Numba."""
