# A trained network taught another crop.
size: 384
fit_size: true
window: 256
steps: 1500
learning_rate: 0.005
augmentation: {zoom: [0.6, 1.5], hue: 2, saturation: 0.3}
