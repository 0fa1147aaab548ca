"""ACC1xx: where tensors are put."""
