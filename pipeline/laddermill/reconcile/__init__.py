"""Which match is which: incoming matches compared with the stored ones, and merged in."""
