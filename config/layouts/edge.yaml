# GFM-YOLOv8 laid out for INT8 on a CPU. docs/models.md says why it departs from the paper.
activation: relu
widths: [16, 32, 64, 128, 192]
backbone:
  - {depth: 0}
  - {block: bottleneck, depth: 1}
  - {block: bottleneck, depth: 2}
  - {block: faster, depth: 1, attention_groups: 6}
neck_width: 48
neck: {block: conv, depth: 1}
p2_input: false
box_head: [24]
class_head: [16]
box_bins: 12
