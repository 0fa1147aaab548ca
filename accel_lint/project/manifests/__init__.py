"""Readers of the files in which a project lists its dependencies. Each passes over what it cannot read."""
