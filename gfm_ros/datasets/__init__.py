"""Read label files, make data sets of labelled photos, and suggest which photos to label next."""
