"""From a tree's visits to its state and its window."""
