"""The commands, by theme: their options, a call of the API, and the view that prints the answer."""
