"""The verbs: each joins preparation, a method and resampling, and labels what comes out."""
