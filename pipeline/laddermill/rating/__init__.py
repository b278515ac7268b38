"""The maths: arrays in, arrays out. Nothing here knows a file, a DataFrame or a name."""
