"""Where tables lie, and a file for each format. Each gives headers, and chunks of cells."""
