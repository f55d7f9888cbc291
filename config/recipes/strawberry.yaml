# The shipped strawberry model, from base.
steps: 1400
learning_rate: 0.004
pruning: {sparse_steps: 400, tune_steps: 2200}
