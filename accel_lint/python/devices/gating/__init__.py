"""Tests that let only CUDA in: what they keep from the rest, and what stands in the way of opening them."""
