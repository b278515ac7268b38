"""What any stage runs on: workers, scratch space, safe writes, compiling and array helpers."""
