"""What a tensor holds and where it is, and which of that a backend lacks."""
