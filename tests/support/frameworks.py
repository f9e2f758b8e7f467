"""Calls the modules of `--to` as their users would, and compares them with known results."""

from dataclasses import replace

import numpy as np

from gradcli.emit.module import write_module
from gradcli.emit.options import CodeOptions
from gradcli.emit.plan import Plan
from gradcli.emit.run import Runner, arguments, load_module, upstream


def _cast(value, dtype):
    is_float = np.asarray(value).dtype.kind == "f"
    return np.array(value, dtype) if is_float else value


def _in_torch(module, values, wanted, dout):
    import torch

    tensors = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in values]
    leaves = [tensors[at].requires_grad_() for at in wanted]
    value = module["Function"].apply(*tensors)
    # Twice, since a backward pass that changes what it was given is right only once.
    torch.autograd.grad(value, leaves, torch.tensor(dout), retain_graph=True)
    gradients = torch.autograd.grad(value, leaves, torch.tensor(dout))
    for tensor, given in zip(tensors, values, strict=True):
        assert not torch.is_tensor(tensor) or np.array_equal(tensor.detach(), given)
    return [each.detach().numpy() for each in (value, *gradients)]


def _in_jax(module, values, wanted, dout):
    import jax

    f = module["f"]
    jitted = jax.jit(f, static_argnums=f.nondiff_argnums)

    def of_wanted(*given):
        return jitted(*(dict(enumerate(values)) | dict(zip(wanted, given, strict=True))).values())

    with jax.enable_x64(True):
        value, pull_back = jax.vjp(of_wanted, *(values[at] for at in wanted))
        return [np.asarray(each) for each in (value, *pull_back(dout))]


def results(to, code, values, wanted, dout=1.0, dtype=np.float64):
    """The value, then the gradients of the inputs at the positions `wanted`; JAX's under jit."""
    call = {"torch": _in_torch, "jax": _in_jax}[to]
    values = [_cast(value, dtype) for value in values]
    found = call(load_module(code), values, wanted, np.array(dout, dtype))
    assert {each.dtype for each in found} == {np.dtype(dtype)}
    return found


def compare_with_numpy(to, program, dtypes=(np.float64, np.float32), **options):
    """`program` has a value for each input, as `Compiled` leaves it."""
    options = CodeOptions(**options)
    plain = Plan(program, replace(options, style="layer"))
    values, dout = arguments(plain), upstream(plain)
    run = Runner(plain, write_module(plain)).run(values, dout)
    expected = [run.value(plain.output), *map(run.gradient, program.wrt)]
    code = write_module(Plan(program, replace(options, to=to))).code
    wanted = [program.inputs.index(node) for node in program.wrt]
    scale = max(np.abs(each).max() for each in expected)
    for dtype in dtypes:
        tolerance = 1e-11 if dtype is np.float64 else 2e-3
        for got, right in zip(
            results(to, code, values, wanted, dout, dtype), expected, strict=True
        ):
            assert got.shape == right.shape
            np.testing.assert_allclose(got, right, tolerance, tolerance * (scale + 1e-3))
