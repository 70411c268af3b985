"""Files as they were saved, read into frames of cells whose index is the line number."""
