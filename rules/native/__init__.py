"""Native code and the scripts that build it."""
