# One recipe for every layout in the accuracy table of docs/benchmarks.md.
size: 320
window: 256
steps: 1000
learning_rate: 0.008
