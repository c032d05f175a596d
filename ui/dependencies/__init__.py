"""The installer of missing Python packages, and its dialog."""
