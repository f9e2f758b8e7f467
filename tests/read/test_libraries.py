"""Every row of every table, and every bare name, against the real library."""

import math
import pkgutil
import re
import sys
import warnings
from contextlib import suppress

import mpmath
import numpy as np
import pytest
from support.library_cases import ARRAYS, BARE, CASES, CASES_BY_PATH, DRAWS

from gradcli import GradError, differentiate
from gradcli.gates import INPUT, SPELLINGS
from gradcli.graph.nodes import Node, evaluate
from gradcli.read import libraries
from gradcli.read.formulas.forms import FORMS
from gradcli.read.libraries.rows import FUNCTIONS, VALUES
from gradcli.read.operations import Operations

CLASSES = {"numpy.ndarray": "numpy", "torch.Tensor": "torch", "jax.Array": "jax"}
GENERATOR = "numpy.random.Generator"
WITHOUT_VALUE = {
    "numpy.random.default_rng",
    "scipy.stats.norm",
    "numpy.empty",
    "numpy.empty_like",
}
WITHOUT_VALUE |= {"torch.empty", "torch.empty_like"}
# reduce_window and the functions that it takes as values are compared in test_frameworks.py.
WITHOUT_VALUE |= {"jax.lax.reduce_window"}
REDUCERS = {"jax.lax.max", "jax.lax.min", "jax.lax.add"}
VALUES_BY_NAME = ARRAYS | {"wide": np.zeros((100, 50)), "mask_entry": np.array(True)}


@pytest.fixture(autouse=True)
def jax_in_float64(request):
    if "[jax." not in request.node.name:
        yield
        return
    with pytest.importorskip("jax").enable_x64(True):
        yield


def packed(*arguments, **keywords):
    return list(arguments), keywords


def real_names(path, case):
    """The names in a case, as the library of this path has them."""
    library = path.partition(".")[0]
    module, make = np, np.array
    pytest.importorskip(library)
    if library == "torch":
        module = pytest.importorskip("torch")
        module.random.default_generator.manual_seed(0)
        make = module.tensor
    elif library == "jax":
        make = pytest.importorskip("jax").device_put
    np.random.seed(0)
    used = VALUES_BY_NAME.keys() & re.findall(r"\w+", case)
    names = {name: make(VALUES_BY_NAME[name]) for name in used}
    if library == "sympy":  # which has no arrays
        names = dict.fromkeys(names)
    truth = module.bool if library == "torch" else bool
    types = {"FLOAT": module.float64, "INT": module.int64, "BOOL": truth}
    return names | types | {"numpy_M": ARRAYS["M"].copy()}


def real_call(path, arguments, keywords):
    owner, _, name = path.rpartition(".")
    if owner in CLASSES:
        first, *arguments = arguments
        if isinstance(first, float | int | list):
            raise TypeError("a method needs an array")
        return getattr(first, name)(*arguments, **keywords)
    home = np.random.default_rng(0) if owner == GENERATOR else pkgutil.resolve_name(owner)
    return getattr(home, name)(*arguments, **keywords)


def as_read(ops, value):
    """A Python value, as the reader would hand it over."""
    if isinstance(value, np.ndarray):
        kind = {"f": "real", "i": "integer", "b": "mask"}[value.dtype.kind]
        return Node(INPUT, (), {}, value.shape, name="x", kind=kind, value=value[()])
    if isinstance(value, list | tuple):
        return tuple(as_read(ops, part) for part in value)
    return ops.node(value) if type(value) in (int, float) else value


def our_call(path, case):
    ops = Operations([0])
    types = {"FLOAT": "float64", "INT": "int64", "BOOL": "bool", "numpy_M": ARRAYS["M"]}
    arguments, keywords = eval(f"packed({case})", {"packed": packed, **VALUES_BY_NAME, **types})
    arguments = list(as_read(ops, arguments))
    keywords = {key: as_read(ops, value) for key, value in keywords.items()}
    owner, _, name = path.rpartition(".")
    if owner in CLASSES:
        return libraries.method(ops, CLASSES[owner], arguments[0], name, arguments[1:], keywords)
    if owner == GENERATOR:
        generator = libraries.call(ops, "numpy.random.default_rng", [0], {})
        return libraries.method(ops, "numpy", generator, name, arguments, keywords)
    return libraries.call(ops, path, arguments, keywords)


def computed(ours):
    return [computed(part) for part in ours] if isinstance(ours, tuple) else evaluate(ours)


def assert_same(ours, real, case, drawn=False):
    if hasattr(real, "indices") and isinstance(real, tuple):
        indices = libraries.attribute(Operations([0]), "torch", ours, "indices")
        assert_same(indices, real.indices, case)
        ours, real = libraries.attribute(Operations([0]), "torch", ours, "values"), real.values
    if isinstance(ours, tuple) and isinstance(real, tuple | list):
        for part, real_part in zip(ours, real, strict=True):
            assert_same(part, real_part, case)
        return
    if isinstance(ours, bool):
        assert ours == real, case
        return
    if isinstance(real, np.ndarray) and real.dtype == bool:
        assert ours.kind == "mask", case
    ours, real = np.asarray(computed(ours), float), np.asarray(real, float)
    assert ours.shape == real.shape, case
    if drawn:
        assert np.allclose([ours.mean(), ours.std()], [real.mean(), real.std()], atol=0.15), case
    else:
        np.testing.assert_allclose(ours, real, rtol=1e-7, atol=1e-13, err_msg=case)


def real_results(path, calls):
    """The result of each call that the real library takes."""
    results = {}
    for case, (arguments, keywords) in calls.items():
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results[case] = real_call(path, arguments, keywords)
    return results


def accepted(path):
    """The cases that the real library takes, each with its arguments and result."""
    name = path.rpartition(".")[2]
    calls = {
        case: eval(f"packed({case.lstrip('!')})", {"packed": packed, **real_names(path, case)})
        for case in (CASES | DRAWS)[name] + CASES_BY_PATH.get(path, [])
    }
    results = {}
    if path.startswith("jax."):
        # One compilation for the row, where JAX would make one for each operation of each case.
        results = pytest.importorskip("jax").jit(lambda: real_results(path, calls))()
    results |= real_results(path, {case: calls[case] for case in calls if case not in results})
    return [(case, calls[case][0], results[case]) for case in calls if case in results]


@pytest.mark.parametrize("path", sorted(FUNCTIONS.keys() - WITHOUT_VALUE))
def test_a_function_means_what_it_means_in_its_library(path):
    if path in ("math.cbrt", "math.exp2") and sys.version_info < (3, 11):
        pytest.skip("new in Python 3.11")
    compared = 0
    for case, arguments, real in accepted(path):
        if case.startswith("!"):
            with pytest.raises(GradError):
                our_call(path, case[1:])
            continue
        ours = our_call(path, case)
        if path in ("torch.linalg.eigh", "torch.linalg.svd"):  # its LAPACK picks other signs
            ours = tuple(Operations([0]).apply("abs", part) for part in ours)
            real = [part.abs() for part in real]
        if path == "jax.nn.dot_product_attention":  # which takes its softmax in float32
            np.testing.assert_allclose(computed(ours), real, atol=1e-5)
        else:
            assert_same(ours, real, case, drawn=path.rpartition(".")[2] in DRAWS)
        assert_sharing(path, arguments, real, case)
        compared += 1
    assert compared


def assert_sharing(path, arguments, real, case):
    arrays = [a for a in arguments if isinstance(getattr(a, "ndim", None), int)]
    if path.startswith("jax") or not arrays or not getattr(real, "ndim", 0):
        return
    nodes = [as_read(None, np.asarray(array)) for array in arrays]
    said = libraries.sharing(path, "numpy", nodes)
    if np.shares_memory(np.asarray(arrays[0]), np.asarray(real)):
        assert said != "new", case
    elif np.asarray(arrays[0]).dtype == np.asarray(real).dtype:
        assert said in ("new", "maybe"), case


@pytest.mark.parametrize(
    "path", sorted(VALUES.keys() - {"torch.Tensor.values", "torch.Tensor.indices"} - REDUCERS)
)
def test_a_constant_or_attribute_is_that_of_its_library(path):
    ops, (owner, _, name) = Operations([0]), path.rpartition(".")
    array = real_names(path, "M, T")["M" if name == "T" else "T"]
    if owner in CLASSES:
        real = getattr(array, name)
        ours = libraries.attribute(ops, CLASSES[owner], as_read(ops, np.asarray(array)), name)
    else:
        real, ours = getattr(pkgutil.resolve_name(owner), name), libraries.constant(ops, path)
    if isinstance(ours, libraries.Dtype):
        is_torch = path.startswith("torch")
        code = array.to(real).numpy().dtype.kind if is_torch else np.dtype(real).kind
        assert ours.kind == {"f": "real", "i": "integer", "b": "mask"}[code]
    elif ours is None or isinstance(ours, str):
        assert str(ours) == str(real)
    else:
        assert_same(ours, real, path)


@pytest.mark.parametrize("name", sorted({*SPELLINGS, *FORMS}))
def test_a_bare_name_has_the_value_of_its_namesake(name):
    for line in BARE[name]:
        case, meaning = line.split(" => ")
        names = {"np": np, "math": math, "mpmath": mpmath, **real_names("numpy", meaning)}
        names["special"] = pytest.importorskip("scipy.special")
        names["linalg"] = pytest.importorskip("scipy.linalg")
        if "tensor" in meaning:
            torch = pytest.importorskip("torch")
            names |= {"F": torch.nn.functional, "tensor": torch.tensor}
        real = eval(meaning.replace("._(", f".{name}("), names)
        assert_same(our_call(name, case), real, line, drawn="random" in meaning)


X = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("f = x[np.zeros(len(x), dtype=int)].sum()", 2 * X[0].sum()),
        ("f = x[np.ones(2, dtype=int)].sum()", 2 * X[1].sum()),
        ("f = np.sum(x[0] * np.dot(x[0] > 0, x[1] > -1))", X[0].sum()),
        ("f = np.reshape(x.sum(), ())", X.sum()),
        ("f = x.var(dim=0).sum()", X.var(0, ddof=1).sum()),
        ("import torch\nv, _ = torch.max(x, 0)\nf = v.sum()", X.max(0).sum()),
        ("import torch\nd = 1\nf = x.max(d).values.sum()", X.max(1).sum()),
        ("f = torch.max(x, torch.tensor(0.0)).sum()", np.maximum(X, 0).sum()),
    ],
)
def test_a_call_in_a_source_has_its_value_and_a_right_gradient(source, value):
    report = differentiate(source, at={"x": X})
    assert report.status == "pass"
    assert report.value == pytest.approx(value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.frobnicate(x)", "unknown function numpy.frobnicate"),
        ("np.sum(x, where=x > 0)", "numpy.sum cannot be read with where="),
        ("np.reshape(x, 6, 'F')", "numpy.reshape can be read only with order='C'"),
        ("np.linalg.norm(x, 3)", "a matrix has no norm of order 3"),
        ("sum(x, axis=0, dim=1)", "one argument under both its names"),
        ("(2*x).astype(int)", "a cast would round"),
        ("x.mul_(2)", "unknown method"),
    ],
)
def test_a_refusal_names_its_cause_and_place(call, message):
    with pytest.raises(GradError, match=message) as refusal:
        differentiate(f"h = 2*x\nf = {call}", at={"x": X})
    assert refusal.value.place.line == 2
