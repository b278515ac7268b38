"""Estimates of strength from all the matches at once, over time or as one figure for each player."""
