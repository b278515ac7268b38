"""What every stage runs on: errors, limits, workers, scratch space, compiling and array helpers."""
