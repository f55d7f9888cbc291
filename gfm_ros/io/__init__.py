"""Read and write files: text, tables, YAML, images, detections, and what ships with the package."""
