"""Scripts, workflows and dependency lists."""
