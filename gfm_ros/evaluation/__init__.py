"""Score a detector on labelled photos."""
