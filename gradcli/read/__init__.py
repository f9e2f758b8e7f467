"""Text to a program of numbered stages."""
