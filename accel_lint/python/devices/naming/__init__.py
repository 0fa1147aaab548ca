"""What names a device, and where such a name is used."""
