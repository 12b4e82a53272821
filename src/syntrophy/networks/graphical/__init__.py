"""Networks made sparse by a penalty, and the rules that tune it."""
