"""Networks that judge each pair on its own: a measure, and a rule that chooses edges."""
