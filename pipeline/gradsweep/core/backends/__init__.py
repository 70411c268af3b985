"""The passes over the rows, each from a family's one formula."""
