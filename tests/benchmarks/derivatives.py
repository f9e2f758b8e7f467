"""Emitted Jacobians and Hessians beside their peers: python tests/benchmarks/derivatives.py

Each ratio is the other's CPU time over gradcli's, so above 1 gradcli is faster. Setting up, which
includes the first call, is timed apart. Peers that are not installed are skipped.
"""

import argparse
import importlib.util
import time
import warnings
from functools import partial
from typing import NamedTuple

from workloads import best_times  # first, since it sets the threads

# isort: split
import numpy as np

from gradcli.core.point import Point
from gradcli.emit.module import write_module
from gradcli.emit.options import CodeOptions
from gradcli.emit.plan import Plan
from gradcli.emit.run import load_module
from gradcli.read.inputs import load

ROSENBROCK = "f = np.sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)"
LOGISTIC = "z = X @ w\nf = np.sum(np.log(1 + np.exp(z)) - y * z) + 0.1 * np.sum(w**2)"
NETWORK = "f = np.sum((np.tanh(X @ W1) @ W2 - Y)**2)"
CURVE = "f = a * np.exp(-k * t) * np.cos(omega * t) + c - y"
CURVE_OF_VECTOR = "f = p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t) + p[3] - y"
# A camera is a rotation vector, a shift, a focal length and two terms of radial distortion.
PROJECTION = """
angle = np.sqrt(camera[0]**2 + camera[1]**2 + camera[2]**2)
u, v, w = camera[0] / angle, camera[1] / angle, camera[2] / angle
x, y, z = point[0], point[1], point[2]
c, s = np.cos(angle), np.sin(angle)
along = (u * x + v * y + w * z) * (1 - c)
qx = x * c + (v * z - w * y) * s + u * along + camera[3]
qy = y * c + (w * x - u * z) * s + v * along + camera[4]
qz = z * c + (u * y - v * x) * s + w * along + camera[5]
px, py = -qx / qz, -qy / qz
r2 = px**2 + py**2
zoom = camera[6] * (1 + camera[7] * r2 + camera[8] * r2**2)
f = np.stack([zoom * px - seen[0], zoom * py - seen[1]])
"""
PROJECTION_OF_VECTORS = """
angle = np.sqrt(np.sum(camera[:3]**2))
axis = camera[:3] / angle
c, s = np.cos(angle), np.sin(angle)
turned = point * c + np.cross(axis, point) * s + axis * np.dot(axis, point) * (1 - c)
q = turned + camera[3:6]
p = -q[:2] / q[2]
r2 = np.sum(p**2)
f = camera[6] * (1 + camera[7] * r2 + camera[8] * r2**2) * p - seen
"""


class Case(NamedTuple):
    function: str
    source: str
    wanted: dict  # each input's shape
    data: dict
    peers: tuple = ("torch", "jax")


SAMPLES, SCENE = {"t": (1000,), "y": (1000,)}, {"camera": (9,), "point": (3,)}
TABLE = {"X": (1000, 100), "y": (1000,)}
CASES = {
    "Rosenbrock, 100 x 100": Case("hessian", ROSENBROCK, {"x": (100,)}, {}),
    "logistic, 100 x 100": Case("hessian", LOGISTIC, {"w": (100,)}, TABLE),
    "curve, four numbers": Case(
        "jacobian", CURVE, dict.fromkeys(["a", "k", "omega", "c"], ()), SAMPLES
    ),
    "curve, one vector": Case("jacobian", CURVE_OF_VECTOR, {"p": (4,)}, SAMPLES),
    "projection, by entry": Case(
        "jacobian", PROJECTION, SCENE, {"seen": (2,)}, ("casadi", "torch", "jax")
    ),
    "projection, by vector": Case(
        "jacobian", PROJECTION_OF_VECTORS, SCENE, {"seen": (2,)}, ("casadi", "torch", "jax")
    ),
    "Rosenbrock, 1,000": Case("hessp", ROSENBROCK, {"x": (1000,)}, {}),
    "logistic, 100": Case("hessp", LOGISTIC, {"w": (100,)}, TABLE),
    "two layers, 7,400": Case(
        "hessp", NETWORK, {"W1": (64, 100), "W2": (100, 10)}, {"X": (500, 64), "Y": (500, 10)}
    ),
}


def draw(case):
    generator = np.random.default_rng(0)
    return {name: generator.uniform(0.05, 0.3, s) for name, s in (case.wanted | case.data).items()}


def code_of(case, inputs):
    program = load(case.source, Point(inputs, wrt=tuple(case.wanted)))
    is_first_order = case.function == "jacobian"
    options = CodeOptions(jacobian=is_first_order, hessian=not is_first_order)
    return write_module(Plan(program, options)).code


def emitted(case, inputs):
    function = load_module(code_of(case, inputs))[case.function]
    if case.function == "hessp":
        return partial(function, **inputs, p=np.ones(sum(inputs[x].size for x in case.wanted)))
    return partial(function, **inputs)


def gradient(case, inputs):
    return partial(load_module(code_of(case, inputs))["value_and_grad"], **inputs)


def as_function(case, library, data):
    """The source's own text, over another library, as a function of what is wanted."""
    code = compile(case.source, "source", "exec")

    def function(*wanted):
        scope = {"np": library, **data, **dict(zip(case.wanted, wanted, strict=True))}
        exec(code, scope)
        return scope["f"]

    return function


def torch(case, inputs):
    import torch

    warnings.filterwarnings("ignore", "Using torch.cross")

    tensors = {name: torch.tensor(value) for name, value in inputs.items()}
    transform = torch.func.hessian if case.function == "hessian" else torch.func.jacfwd
    function = transform(as_function(case, torch, tensors), tuple(range(len(case.wanted))))
    return partial(function, *map(tensors.get, case.wanted))


def jax(case, inputs):
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    arrays = {name: jax.numpy.asarray(value) for name, value in inputs.items()}
    transform = jax.hessian if case.function == "hessian" else jax.jacfwd
    function = transform(as_function(case, jax.numpy, arrays), tuple(range(len(case.wanted))))
    return partial(jax.jit(function), *map(arrays.get, case.wanted))


def casadi(case, inputs):
    """Called as `least_squares` would: from NumPy's arrays to one."""
    import casadi

    class Library:
        sqrt, sin, cos, cross, dot = casadi.sqrt, casadi.sin, casadi.cos, casadi.cross, casadi.dot
        sum, stack = casadi.sum1, casadi.vcat

    symbols = {name: casadi.SX.sym(name, len(value)) for name, value in inputs.items()}
    wanted = [symbols[name] for name in case.wanted]
    matrix = casadi.jacobian(as_function(case, Library, symbols)(*wanted), casadi.vcat(wanted))
    function = casadi.Function("jacobian", list(symbols.values()), [matrix])
    return lambda: function(*inputs.values()).full()


def as_matrix(result, rows):
    if isinstance(result, tuple):
        return np.hstack([as_matrix(block, rows) for block in result])
    return np.asarray(result).reshape(rows, -1)


def measure(name, case):
    inputs = draw(case)
    peers = [globals()[peer] for peer in case.peers if importlib.util.find_spec(peer)]
    calls, setups = {}, {}
    for make in (emitted, *([gradient] if case.function == "hessp" else peers)):
        make(case, inputs)()  # so that imports are not counted
        start = time.process_time()
        calls[make.__name__] = make(case, inputs)
        found = calls[make.__name__]()
        setups[make.__name__] = time.process_time() - start
        if make in peers:
            ours = calls["emitted"]()
            assert np.allclose(ours, as_matrix(found, len(ours))), (name, make.__name__)
    times = best_times(calls)
    print(f"{case.function}: {name}")
    for who, seconds in times.items():
        ratio = seconds / times["emitted"]
        print(
            f"  {who:<9}{seconds * 1e6:9.1f} µs {ratio:7.2f}x   set-up {setups[who] * 1e3:.0f} ms"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose names hold one of these")
    parser.add_argument("--code", action="store_true", help="print the code that is timed")
    chosen = parser.parse_args()
    for name, case in CASES.items():
        if any(word in name for word in chosen.words or [""]):
            print(code_of(case, draw(case))) if chosen.code else measure(name, case)
