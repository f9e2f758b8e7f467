"""The `autograd.Function` and the `custom_vjp` around a module's `forward` and `backward`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gradcli.emit.text import indented, listed


class Parameter(NamedTuple):
    name: str
    gradient: str  # its variable; empty if it is not wanted
    is_real: bool
    is_number: bool  # a whole number that may decide a size


class Frame(NamedTuple):
    lines: Callable[[Sequence[Parameter]], list[str]]
    needs: frozenset[str]
    words: tuple[str, ...]  # what no variable may be called, beside `needs`


def _returned(parameters: Sequence[Parameter]) -> list[str]:
    return [each.gradient or "None" for each in parameters]


def _unwanted(parameters: Sequence[Parameter], is_asked: Callable[[int, str], str]) -> list[str]:
    return [
        f'not_written("{each.name}", {is_asked(at, each.name)})'
        for at, each in enumerate(parameters)
        if each.is_real and not each.gradient
    ]


def _function(parameters: Sequence[Parameter]) -> list[str]:
    names = [each.name for each in parameters]
    forward = [
        *listed("primal, cache = forward", names, brackets=True),
        "return save(ctx, primal, cache)",
    ]
    backward = [
        *_unwanted(parameters, lambda at, name: f"ctx.needs_input_grad[{at}]"),
        *listed("", filter(None, (p.gradient for p in parameters)), " = backward(dout, load(ctx))"),
        *listed("return ", _returned(parameters)),
    ]
    methods = [
        "@staticmethod",
        *listed("def forward", ["ctx", *names], ":", True),
        *indented(forward),
        "",
        "@staticmethod",
        "def backward(ctx, dout):",
        *indented(backward),
    ]
    return ["class Function(torch.autograd.Function):", *indented(methods)]


def _custom_vjp(parameters: Sequence[Parameter]) -> list[str]:
    names = [each.name for each in parameters]
    static = tuple(at for at, each in enumerate(parameters) if each.is_number)
    traced = [each for each in parameters if not each.is_number]
    values = [each.name if each.is_number else f"{each.name}.value" for each in parameters]
    forward = [
        *_unwanted(parameters, lambda at, name: f"{name}.perturbed"),
        *listed("primal, cache = forward", values, brackets=True),
        *listed("return primal, save", ["cache", *(each.name for each in traced)], brackets=True),
    ]
    backward = [
        "if isinstance(dout, jax.custom_derivatives.SymbolicZero):",
        f"    return (None,) * {len(traced)}",
        *listed("", filter(None, (p.gradient for p in traced)), " = backward(dout, load(cache))"),
        *listed("return like_inputs", ["cache", *_returned(traced)], brackets=True),
    ]
    return [
        f"@functools.partial(jax.custom_vjp, nondiff_argnums={static})"
        if static
        else "@jax.custom_vjp",
        *listed("def f", names, ":", True),
        *indented(listed("return forward", names, "[0]", True)),
        *("", ""),
        *listed("def f_forward", names, ":", True),
        *indented(forward),
        *("", ""),
        *listed("def f_backward", [*(names[at] for at in static), "cache", "dout"], ":", True),
        *indented(backward),
        *("", ""),
        "f.defvjp(f_forward, f_backward, symbolic_zeros=True)",
    ]


_WORDS = ("forward", "backward", "not_written", "indices", "int", "math", "dtype", "primal")
FRAMES = {
    "torch": Frame(_function, frozenset({"torch", "save", "load"}), (*_WORDS, "ctx", "device")),
    "jax": Frame(
        _custom_vjp,
        frozenset({"jax", "jnp", "save", "load", "like_inputs"}),
        (*_WORDS, "isinstance"),
    ),
}
