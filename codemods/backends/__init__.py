"""Work round the limits of single backends."""
