# Ripe is the last stage, so the window never closes. Every number is an assumption.
name: strawberry
stages: [unripe, ripe]
target: ripe
opens_at: 0.5
ripening_days: 10
min_objects: 10
season_days: 30
