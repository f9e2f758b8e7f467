"""A program to backward lines and Python source."""
