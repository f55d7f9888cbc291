# A network from random weights. Fine-tuning base is quicker and usually better.
steps: 3000
learning_rate: 0.008
