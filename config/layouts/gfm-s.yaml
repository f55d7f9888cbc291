# GFM-YOLOv8 as the paper lays it out, at its scale s.
name: gfm-s
activation: silu
widths: [32, 64, 128, 256, 512]
backbone:
  - {depth: 1, attention_groups: 32}
  - {depth: 2, attention_groups: 32}
  - {depth: 2, attention_groups: 32}
  - {depth: 1, attention_groups: 32}
neck_width: 128
neck: {depth: 1}
half_conv: true
box_head: [64, 64]
class_head: [128, 128]
