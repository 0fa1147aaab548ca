"""The command line, the Python API, the language server, batches and reports."""
