"""Files to columns, and columns to `Matches`."""
