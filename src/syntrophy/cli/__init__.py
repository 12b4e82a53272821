"""The syntrophy command."""
