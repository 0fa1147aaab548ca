"""The fixes that only a port makes."""
