"""Chooses the shapes and points that the user left open, so as to expose mistakes."""
