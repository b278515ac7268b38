"""The things that all stages speak of: matches, names, days and settings."""
