"""Compares a gradient with a reference's, where differences of its own forward pass cannot serve.

That is so in a low precision, and for a gradient that is a surrogate on purpose.
"""
