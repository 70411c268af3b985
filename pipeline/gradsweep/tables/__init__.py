"""From a file as it was saved to typed columns. A frame of cells has the line numbers as its index."""
