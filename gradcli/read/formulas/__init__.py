"""Formulas: their tokens, their syntax, and what the bare names and the notation mean."""
