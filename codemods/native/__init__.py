"""Fixes for C++ and CUDA sources."""
