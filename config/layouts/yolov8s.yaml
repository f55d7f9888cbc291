# Ultralytics' own network, from random weights.
stock: yolov8s
