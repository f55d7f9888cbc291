# Pre-training from scratch. The wide zoom shows every object at many sizes, so that the features suit other crops.
layout: edge
size: 416
window: 256
steps: 7000
learning_rate: 0.008
augmentation: {zoom: [0.55, 2.2], turn: 0.5, hue: 8, saturation: 0.5}
