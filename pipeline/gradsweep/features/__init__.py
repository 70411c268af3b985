"""What the training rows teach about each column: its fill, its levels and its calendar."""
