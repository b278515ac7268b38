"""How to read a log, worked out from its values. Only `init` guesses, so that `run` never has to."""
