"""How to read a log, worked out from its values."""
