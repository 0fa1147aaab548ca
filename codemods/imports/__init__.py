"""Fixes for imports and dependencies."""
