# GFM-YOLOv8 as the paper lays it out, at half the width (scale n).
name: gfm-n
activation: silu
widths: [16, 32, 64, 128, 256]
backbone:
  - {depth: 1, attention_groups: 16}
  - {depth: 2, attention_groups: 16}
  - {depth: 2, attention_groups: 16}
  - {depth: 1, attention_groups: 16}
neck_width: 64
neck: {depth: 1}
half_conv: true
box_head: [64, 64]
class_head: [64, 64]
