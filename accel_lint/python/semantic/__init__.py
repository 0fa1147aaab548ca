"""Scopes, bindings, definitions, the call graph, and where values come from and go."""
