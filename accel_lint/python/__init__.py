"""The analysis of Python files, which every Python rule and codemod asks."""
