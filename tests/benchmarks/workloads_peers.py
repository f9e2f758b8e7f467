"""A workload's source, run by PyTorch and by `jax.jit` in float64 on one thread."""

from functools import partial

SAME_NAME = ["sum", "mean", "amin", "amax", "sqrt", "exp", "log", "tanh", "einsum", "trace"]


def _function(source, names, library):
    lines = [f"def loss({', '.join(names)}):", *source.strip().splitlines(), "return f"]
    exec("\n    ".join(lines), library)
    return library["loss"]


def pytorch(workload, inputs):
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    library = {
        name: getattr(torch, name) for name in [*SAME_NAME, "logsumexp", "softmax", "logdet"]
    }
    library |= {name: getattr(functional, name) for name in ["sigmoid", "relu", "gelu", "softplus"]}
    library |= {
        "var": partial(torch.var, correction=0),
        "eye": partial(torch.eye, dtype=torch.float64),
        "maximum": lambda floor, x: x.clamp(min=floor),
        "solve": torch.linalg.solve,
    }
    loss = _function(workload.source, inputs, library)
    held = {name: torch.tensor(value, dtype=torch.float64) for name, value in inputs.items()}
    wanted = [held[name].requires_grad_() for name in workload.wrt.split(",")]

    def call():
        value = loss(**held)
        return value.detach(), *torch.autograd.grad(value, wanted)

    return call


def jitted(workload, inputs):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    library = {name: getattr(jnp, name) for name in [*SAME_NAME, "var", "eye", "maximum"]}
    activations = ["logsumexp", "softmax", "sigmoid", "relu", "softplus"]
    library |= {name: getattr(jax.nn, name) for name in activations}
    library |= {
        "gelu": partial(jax.nn.gelu, approximate=False),
        "solve": jnp.linalg.solve,
        "logdet": lambda matrix: jnp.linalg.slogdet(matrix)[1],
    }
    wanted = [list(inputs).index(name) for name in workload.wrt.split(",")]
    both = jax.value_and_grad(_function(workload.source, inputs, library), wanted)
    compiled = jax.jit(lambda *values: jax.tree.leaves(both(*values)))
    held = [jnp.asarray(value, dtype=float) for value in inputs.values()]

    def call():
        results = compiled(*held)
        results[0].block_until_ready()
        return results

    return call


PEERS = {"PyTorch": ("torch", pytorch), "jax.jit": ("jax", jitted)}
