# The shipped strawberry model, from base. A tenth of the unripe fruit is under 14 px long, so photos stay large.
size: 576
window: 288
steps: 1000
learning_rate: 0.004
augmentation: {zoom: [0.55, 1.5], mosaic: 0.6}
pruning: {sparse_steps: 300, tune_steps: 2400}
