"""Running rules and applying fixes, with the cache, the workers and the baseline."""
