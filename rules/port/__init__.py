"""ACC7xx: what is deliberate, and yet stands between a project and its targets. Only `--port` asks."""
