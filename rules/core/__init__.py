"""ACC0xx: the files and comments that accel-lint itself reads."""
