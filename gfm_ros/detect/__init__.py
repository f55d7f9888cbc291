"""Find objects and their stages in an image, without torch."""
