"""Weekly travel patterns of cards, and how they change."""
