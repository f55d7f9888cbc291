"""From a tree's visits to its state, its window and its alerts."""
