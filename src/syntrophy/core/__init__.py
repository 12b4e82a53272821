"""The types that every layer shares: studies, settings, prepared data and results."""
