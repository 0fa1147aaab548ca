"""ACC3xx: assumptions about the hardware and its tools."""
