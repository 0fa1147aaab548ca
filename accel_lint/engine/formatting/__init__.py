"""Hand fixed files to the project's own formatter and import sorter."""
