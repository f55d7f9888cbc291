"""Errors, times, settings, the crop profile, and the types that pass between packages."""
