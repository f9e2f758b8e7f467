"""Checks a derivative that is given as a formula, and names its slip."""
