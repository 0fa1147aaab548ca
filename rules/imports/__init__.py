"""ACC4xx: what happens as a module loads."""
