# A row of the GFM paper's ablation.
extends: gfm-s-bifpn
backbone:
  - {block: bottleneck, depth: 1, attention_groups: 32}
  - {block: bottleneck, depth: 2, attention_groups: 32}
  - {block: bottleneck, depth: 2, attention_groups: 32}
  - {block: bottleneck, depth: 1, attention_groups: 32}
