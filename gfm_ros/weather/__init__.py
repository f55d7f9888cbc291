"""Station files, forecasts and thermal time."""
