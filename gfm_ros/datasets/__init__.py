"""From a grower's labelled photos to a data set, and back to the photos worth labelling next."""
