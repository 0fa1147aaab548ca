"""What a piece of device code is, and the verdict on it."""
