"""What a measure looks like between unrelated features, and what it can show at all."""
