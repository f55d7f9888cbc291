"""The season store, one SQLite file. All SQL is in this package."""
