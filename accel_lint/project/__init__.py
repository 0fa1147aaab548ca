"""A project as a whole: its files, settings, declared dependencies and index."""
