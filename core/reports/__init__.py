"""Results as charts and HTML."""
