"""Reading fare tables and feeds into flows and tap files."""
