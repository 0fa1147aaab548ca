"""Fixes for where tensors are put, and for the tests that decide it."""
