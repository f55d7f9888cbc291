# A row of the GFM paper's ablation.
extends: gfm-s
backbone:
  - {block: faster, depth: 1}
  - {block: faster, depth: 2}
  - {block: faster, depth: 2}
  - {block: faster, depth: 1}
