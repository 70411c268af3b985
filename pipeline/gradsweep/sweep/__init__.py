"""From overrides to batches, and running them."""
