# GFM-YOLOv8 as the paper lays it out, at its scale s.
activation: silu
widths: [32, 64, 128, 256, 512]
backbone:
  - {block: faster, depth: 1, attention_groups: 32}
  - {block: faster, depth: 2, attention_groups: 32}
  - {block: faster, depth: 2, attention_groups: 32}
  - {block: faster, depth: 1, attention_groups: 32}
neck_width: 128
neck: {block: faster}
half_conv: true
box_head: [64, 64]
class_head: [128, 128]
