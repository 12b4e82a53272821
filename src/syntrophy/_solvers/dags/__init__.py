"""Search, tests and equivalence classes of directed acyclic graphs.

In every matrix of arcs, the row is the child and the column its parent.
"""
