"""Turn frames into observations: detections, sharpness, tags and thumbnails, on one machine or a cluster."""
