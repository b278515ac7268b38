"""Rows as matches. A wide log has a row for each match, and a long one a row for each player."""
