# The paper's layout at half the width (scale n).
extends: gfm-s
widths: [16, 32, 64, 128, 256]
backbone:
  - {block: faster, depth: 1, attention_groups: 16}
  - {block: faster, depth: 2, attention_groups: 16}
  - {block: faster, depth: 2, attention_groups: 16}
  - {block: faster, depth: 1, attention_groups: 16}
neck_width: 64
class_head: [64, 64]
