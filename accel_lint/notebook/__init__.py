"""Jupyter notebooks, presented to the rules as one Python module."""
