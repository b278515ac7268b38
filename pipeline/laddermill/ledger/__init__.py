"""Which match is which. The matches are a pure function of what the files assert; `engine` has the steps."""
