"""ACC2xx: calls to the device runtime."""
