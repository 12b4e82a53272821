"""What a measure looks like between unrelated features."""
