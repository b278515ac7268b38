"""A file for each format. Each gives headers, and chunks of cells."""
