"""Containers and declared dependencies."""
