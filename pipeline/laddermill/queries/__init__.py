"""Questions about a ladder, answered by replaying it."""
