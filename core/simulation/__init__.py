"""A simulated city, with the truth beside it."""
