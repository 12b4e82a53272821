"""Methods that spread labels and scores over networks of features."""
