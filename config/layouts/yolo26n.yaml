# Ultralytics' own network, from random weights.
stock: yolo26n
