"""How to rewrite it: one module for each kind of rewrite."""
