"""Attention kernels, Lightning, and the parts of torch that a build may lack."""
