"""Models of how features depend on the metadata."""
