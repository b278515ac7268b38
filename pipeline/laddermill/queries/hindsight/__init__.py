"""Tables of strength from all of a ladder's matches at once."""
