# The stages are the GSE-YOLO paper's. No pitaya model ships. Every number is an assumption.
name: pitaya
stages: [bud, immature, semi-mature, mature]
target: mature
opens_at: 0.5
ripening_days: 6
min_objects: 5
season_days: 30
