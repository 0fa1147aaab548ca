"""Python that builds or launches native code."""
