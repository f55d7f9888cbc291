"""Count each object once: registration, tracking and calibration."""
