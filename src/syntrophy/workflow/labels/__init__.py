"""Put names on the arrays that a method returned: one module for each kind of result."""
