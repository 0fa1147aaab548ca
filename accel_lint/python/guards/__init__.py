"""Reachability: which machines get to a piece of code, and what becomes of the rest."""
