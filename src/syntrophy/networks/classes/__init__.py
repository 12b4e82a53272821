"""Networks of classes of samples that nobody recorded."""
