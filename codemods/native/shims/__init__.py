"""Definitions, in C++, of what HIP lacks."""
