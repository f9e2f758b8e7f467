"""Checks of gradients that are written in Python."""
