# Male cones of Torreya grandis. The stages are the GFM-YOLOv8 paper's: closed and green; yellow and just opening;
# wide open and shedding. Every number is an assumption, not a finding: copy this file and edit it to suit your trees.
name: torreya
stages: [immature, mature, overripe]
target: mature
action: collect pollen
opens_at: 0.5
closes_at: 0.5
