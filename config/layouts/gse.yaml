# GSE-YOLO: YOLOv8n with GhostConv, SPPELAN and EMA after each C2f of the neck.
activation: silu
widths: [16, 32, 64, 128, 256]
backbone:
  - {block: bottleneck, depth: 1}
  - {block: bottleneck, depth: 2}
  - {block: bottleneck, depth: 2}
  - {block: bottleneck, depth: 1}
ghost: true
sppelan_width: 64
neck: {block: bottleneck}
neck_attention_groups: 32
box_head: [64, 64]
class_head: [64, 64]
