"""The dialog in which the user matches the remaining station names, and the message that offers it."""
