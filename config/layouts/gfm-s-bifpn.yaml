# A row of the GFM paper's ablation.
extends: gfm-s
backbone:
  - {block: bottleneck, depth: 1}
  - {block: bottleneck, depth: 2}
  - {block: bottleneck, depth: 2}
  - {block: bottleneck, depth: 1}
neck: {block: bottleneck}
depthwise: false
