"""Fixes for what a project asks of its libraries."""
