"""The limits of single backends: dtypes, operators and Triton."""
