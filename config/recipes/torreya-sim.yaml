# The shipped torreya-sim model, from base. Cones are small, so frames stay large and the crops need not be.
size: 512
window: 192
steps: 400
learning_rate: 0.004
augmentation: {zoom: [0.7, 1.5], mosaic: 0.3, on_object: 0.5, hue: 3, saturation: 0.25, brightness: 0.3}
pruning: {sparse_steps: 200, tune_steps: 1500}
