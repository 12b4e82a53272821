"""Networks of several groups, fitted together so that each borrows from the others."""
