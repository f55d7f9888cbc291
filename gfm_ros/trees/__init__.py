"""Tree lists and their coordinates, and which tree an object is on."""
