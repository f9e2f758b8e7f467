"""Code for PyTorch and JAX: the lines of the layer style, inside the framework's own frame."""
