"""What a qualified name means: each library has a table of its own signatures and defaults."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.graph.nodes import Node
from gradcli.read.formulas import signatures
from gradcli.read.formulas.forms import FORMS
from gradcli.read.formulas.linalg_forms import Results
from gradcli.read.libraries import (  # noqa: F401  (each fills the tables)
    jax,
    jax_windows,
    linalg,
    numpy,
    numpy_arrays,
    python,
    scipy,
    steps,
    sympy,
    torch,
    torch_layers,
    torch_losses,
    torch_shapes,
    torch_steps,
    torch_windows,
)
from gradcli.read.libraries.dtypes import Dtype, typed
from gradcli.read.libraries.meanings import call_row, meaning_of
from gradcli.read.libraries.rows import FUNCTIONS, VALUES, Row
from gradcli.read.operations import Operations

__all__ = ["Dtype"]

# Names that mean a module even where nothing imports it.
CONVENTIONAL = {"np": "numpy", "jnp": "jax.numpy", "sp": "sympy"} | {
    name: name for name in ("numpy", "math", "scipy", "sympy", "torch", "jax")
}
# The arrays of each dialect, and then those whose methods it borrows where it has none itself.
_ARRAYS = {
    "numpy": ("numpy.ndarray", "torch.Tensor"),
    "torch": ("torch.Tensor", "numpy.ndarray"),
    "jax": ("jax.Array",),
}
_GENERATOR = "numpy.random.Generator"
_CLASSES = {_GENERATOR, *(owners[0] for owners in _ARRAYS.values())}
_OWNERS = {path.rpartition(".")[0] for path in (*FUNCTIONS, *VALUES)} - _CLASSES
_MODULES = {owner.rsplit(".", cut)[0] for owner in _OWNERS for cut in range(owner.count(".") + 1)}


def is_module(path: str) -> bool:
    return path in _MODULES


def is_function(path: str) -> bool:
    return path in FUNCTIONS or path in numpy_arrays.BARE or path in SPELLINGS or path in FORMS


def exports(module: str) -> list[str]:
    """The names in a module that have a meaning here."""
    paths = (path.rpartition(".") for path in (*FUNCTIONS, *VALUES))
    return sorted({name for owner, _, name in paths if owner == module})


def constant(ops: Operations, path: str) -> Any:
    if path in VALUES:
        return meaning_of(ops, VALUES[path], {})
    if path in FUNCTIONS:
        raise ops.error(f"{path} is a function: call it")
    raise _unknown(ops, "name", path)


def call(ops: Operations, path: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Call a function by its full path. A path with no dot is a bare name."""
    path = numpy_arrays.BARE.get(path, path)
    if path in FUNCTIONS:
        return call_row(ops, FUNCTIONS[path], arguments, keywords)
    if not is_function(path):
        raise _unknown(ops, "function", path)
    others = {key: value for key, value in keywords.items() if key != "dtype"}
    return typed(ops, path, signatures.call(ops, path, arguments, others), keywords.get("dtype"))


def method(
    ops: Operations,
    dialect: str,
    owner: Any,
    name: str,
    arguments: list[Any],
    keywords: dict[str, Any],
) -> Any:
    if isinstance(owner, scipy.FrozenNormal):
        given = {"loc": owner[0], "scale": owner[1]}
        return call(ops, f"scipy.stats.norm.{name}", arguments, keywords | given)
    if isinstance(owner, numpy.Generator):
        return call(ops, f"{_GENERATOR}.{name}", arguments, keywords)
    if dialect == "numpy" and keywords.keys() & {"dim", "keepdim"}:  # only PyTorch has these
        dialect = "torch"
    row = _member(FUNCTIONS, dialect, name)
    if row is None:
        raise _unknown(ops, "method", f"{_ARRAYS[dialect][0]}.{name}")
    return call_row(ops, row, [owner, *arguments], keywords)


def attribute(ops: Operations, dialect: str, owner: Any, name: str) -> Any:
    if isinstance(owner, Results) and name in owner.fields:
        return owner[owner.fields.index(name)]
    path = f"{_ARRAYS[dialect][0]}.{name}"
    if path in FUNCTIONS:
        raise ops.error(f"{path} is a method: call it, as in x.{name}()")
    row = _member(VALUES, dialect, name)
    if row is None:
        raise _unknown(ops, "attribute", path)
    return meaning_of(ops, row, {"self": owner})


def sharing(name: str, dialect: str, arguments: Sequence[Any] = ()) -> str:
    """How the result of a path, method or attribute shares memory with its first array.

    It is "new", the "same" array, a "view", or "maybe" a view.
    """
    row = FUNCTIONS.get(name) or _member(FUNCTIONS, dialect, name) or _member(VALUES, dialect, name)
    if row is None or row.path.startswith("jax."):  # JAX's arrays never change
        return "new"
    if row.sharing == "alone":  # perhaps a view, unless it has several arrays
        return "new" if sum(isinstance(a, Node) for a in arguments) > 1 else "maybe"
    return row.sharing


def _member(rows: Mapping[str, Row], dialect: str, name: str) -> Row | None:
    paths = (f"{owner}.{name}" for owner in _ARRAYS[dialect])
    return next((rows[path] for path in paths if path in rows), None)


def _unknown(ops: Operations, kind: str, path: str) -> GradError:
    owner, _, name = path.rpartition(".")
    advice = ""
    if owner and is_function(name) and owner not in _CLASSES:
        advice = f"; {name}(...) alone is gradcli's own"
    elif nearest := difflib.get_close_matches(name, exports(owner), 1, 0.85):
        advice = f"; the nearest is {nearest[0]}"
    return ops.error(f"unknown {kind} {path}{advice}")
