"""How PyTorch and JAX say what the gates' templates say in NumPy."""

from gradcli.gates.frameworks.jax import JAX
from gradcli.gates.frameworks.torch import TORCH

DIALECTS = {"torch": TORCH, "jax": JAX}
