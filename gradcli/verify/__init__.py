"""The references, and the verdict on a gradient."""
