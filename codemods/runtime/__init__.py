"""Fixes for calls to the device runtime."""
