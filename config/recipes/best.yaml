# From base, the best found for 3 GFLOPs and a quarter of an hour on two cores.
size: 384
window: 256
steps: 3000
learning_rate: 0.006
augmentation: {zoom: [0.6, 1.5], hue: 2, saturation: 0.3}
