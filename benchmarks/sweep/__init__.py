"""Time every preset and every verb, through Python and through the command."""
