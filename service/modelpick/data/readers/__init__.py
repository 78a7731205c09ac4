"""One reader for each form of table. Each gives a sheet: the names, and the cells of those that are asked for."""
