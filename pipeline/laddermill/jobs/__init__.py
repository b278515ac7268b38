"""Each command's stages, in order."""
