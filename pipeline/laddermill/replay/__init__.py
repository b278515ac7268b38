"""Stored matches played through the rating rules, up to any time."""
