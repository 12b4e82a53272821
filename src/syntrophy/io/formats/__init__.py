"""One module for each kind of file or object that holds a table or a network."""
