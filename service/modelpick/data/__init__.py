"""A caller's table, and the rows of it that models use."""
