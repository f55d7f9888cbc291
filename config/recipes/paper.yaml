# The GFM paper's loss, augmentation and pruning, on its layout at scale n.
layout: gfm-n
steps: 3000
learning_rate: 0.008
box_loss: wiou-v3
nwd: 0.5
augmentation: {salt_and_pepper: 0.2, occlusion: 0.1}
pruning: {sparsity: 0.01, importance: bn-scale, flops: 0.51}
