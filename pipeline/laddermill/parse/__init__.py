"""Headers to columns, cells to values, and rows to `Matches`."""
