"""Cells as times, names, numbers and outcomes."""
