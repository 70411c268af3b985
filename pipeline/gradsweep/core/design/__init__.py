"""The rows that a model is fitted to, and their linear algebra."""
