# A trained network taught another crop.
steps: 1200
learning_rate: 0.003
