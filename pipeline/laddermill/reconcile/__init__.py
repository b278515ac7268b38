"""Which match is which. The matches are a pure function of what the places assert; `engine` has the steps."""
