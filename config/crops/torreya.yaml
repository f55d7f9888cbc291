# Male cones of Torreya grandis. The stages are the GFM-YOLOv8 paper's: closed and green; yellow and just opening;
# wide open and shedding. A number that is assumed is not a finding: copy this file and edit it to suit your trees.
name: torreya
stages: [immature, mature, overripe]
target: mature
action: collect pollen

# Collecting
opens_at: 0.5           # assumed
closes_at: 0.5          # assumed
ripening_days: 4        # assumed, until visits show it
window_days: 5          # assumed, until visits show it
approaching_from: 0.25  # assumed
closing_from: 0.5       # assumed
notice_days: 2          # assumed
block_share: 0.5        # assumed
base_temperature: 5     # assumed
rain_mm: 0.5            # assumed

# Evidence
object_mm: 8            # sourced: Flora of China
min_objects: 20         # assumed
likeness: 0.05          # assumed
stale_days: 4           # assumed
season_days: 120        # assumed
restart_drop: 0.4       # assumed

# Applying. "Sourced" is advice from two Zhejiang forestry officials in news items, not a trial.
spraying:
  receptive_days: 7     # sourced: 7 to 10 days
  min_temperature: 20   # sourced: above 20 to 21 °C
  from_hour: 9          # sourced: one says 9 to 11, the other midday
  until_hour: 13        # sourced: as above
  max_cloud: 70         # assumed, for "in sun"
  max_humidity: 85      # assumed, for "after the dew dries"
  max_wind: 5           # assumed
  dry_hours: 2          # assumed
