"""A Python file as a syntax tree that is parsed as it is read."""
