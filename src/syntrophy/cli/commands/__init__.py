"""One module for each command. The docstring of its function is its help."""
