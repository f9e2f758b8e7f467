"""Calls of every function, method and constant in gradcli's tables.

The tables give only the names to try. Arguments are guessed from the parameters' names, in the
table's signature or the real one, or taken from the tables' own test cases. The real library
decides which calls are valid.
"""

import ast
import inspect
import pkgutil
import re
from functools import cache

import numpy as np

from gradcli.read.libraries.rows import FUNCTIONS, VALUES
from support.library_cases import ARRAYS, CASES, CASES_BY_PATH

_GENERATOR = "numpy.random.Generator"
_DRAWS = ("random", "rand", "empty")
_ATTEMPTS = 12
_SAFE_IN_UFUNCS = ("x", "x1", "x2", "out", "dtype", "order")

# In these, ARRAY, LIKE (the first argument's shape), ANY and SCALAR stand for variables.
# fmt: off
_CHOICES = {
    "axis dim dimension start_dim end_dim source destination": [
        "0", "1", "-1", "0", "1", "-1", "-2", "2", "None", "(0, 1)", "(-1,)", "[0]", "(2, 0)", "()",
    ],
    "axis0 axis1 axis2 dim0 dim1": ["0", "1", "-1", "-2"],
    "axes dims permutation": ["(1, 0)", "(0, 1)", "(2, 0, 1)", "[0, 2, 1]", "None", "(0,)"],
    "keepdims keepdim unbiased copy inplace left lower optimize return_sign check_finite "
    "overwrite_a overwrite_b requires_grad non_blocking descending largest stable training "
    "is_causal count_include_pad ceil_mode log_target log_input endpoint": ["True", "False"],
    "approximate": ["True", "False", "'tanh'", "'none'"],
    "ddof correction k offset diagonal ignore_index": ["0", "1", "1", "-1", "2"],
    "ord p": ["None", "1", "2", "3", "'fro'", "'nuc'", "-1", "0", "0.5", "XP.inf", "-XP.inf"],
    "dtype": ["None", "float", "XP.float64", "XP.float64", "XP.int64", "bool", "XP.float32"],
    "shape newshape new_sizes size": [
        "(3, 2)", "(-1,)", "6", "-1", "(1, -1)", "[3, 1]", "(2, 3)", "3", "ARRAY.shape", "()",
    ],
    "N M n m num_classes stop end high": ["3", "4", "2", "5"],
    "start low step seed q": ["0", "1", "2", "-1", "0.5"],
    "min a_min max a_max": ["None", "0", "0.5", "-0.5", "SCALAR", "LIKE"],
    "alpha beta negative_slope threshold eps label_smoothing loc scale base initial": [
        "0.2", "2", "0.4", "SCALAR",
    ],
    "chunks repeats split_size split_size_or_sections indices_or_sections shift shifts reps "
    "length steps num decimals groups num_groups": ["1", "2", "3", "2", "-1", "[1, 2]", "(2, 1)"],
    "kernel_size stride dilation padding output_size window_shape pad_width": [
        "1", "1", "2", "2", "0", "(1, 2)", "(2,)", "'same'", "'SAME'",
    ],
    "init_value": ["0.0", "-XP.inf", "XP.inf"],
    "computation": ["jax.lax.add", "jax.lax.max", "jax.lax.min"],
    "window_dimensions window_strides": ["(1, 2)", "(2, 1)", "(1, 2, 2)", "(2,)"],
    "pad": ["(1, 0)", "(1, 2, 0, 1)", "(-1, 1)", "[0, 1]"],
    "mode": ["'constant'", "'reflect'", "'edge'", "'wrap'", "'replicate'", "'same'", "'valid'"],
    "normalized_shape": ["(3,)", "[2, 3]", "LIKE.shape[-1:]"],
    "index indices": ["labels", "labels[:, None]", "1", "LIKE.argmax(-1)", "LIKE.argsort(-1)"],
    "mask attn_mask": ["LIKE > 0", "v > 0", "LIKE"],
    "value fill_value constant_values": ["0", "2.5", "SCALAR", "LIKE"],
    "order": ["'C'", "'F'"],
    "reduction": ["'mean'", "'sum'", "'none'"],
    "rounding_mode": ["None", "'floor'", "'trunc'"],
    "out precision device": ["None"],
    "condition pred where": ["x > 0", "ARRAY > 0.5", "LIKE > 0", "ARRAY"],
    "subscripts equation": [
        "'ij->ji'", "'ij,ij->i'", "'ij,jk'", "'ii'", "'ii->i'", "'...j,j'", "'i,j->ij'", "'ji'",
        "'bij,bjk->bik'", "'ij->'",
    ],
    "arrays tensors tup operands seq iterable": [
        "[x, y]", "(v, w)", "[ARRAY]", "[x, M]", "(x, c)", "[a, b]", "ARRAY", "[x, v]",
    ],
    "target": ["LIKE", "p", "labels", "labels"],
    "tensor": ["ARRAY", "v", "labels"],
    "data object": ["ANY", "[1, 2]", "[[1.5, 2], [3, 4]]", "[a, b]", "[True, False]"],
    "*operands": ["x", "M", "x, y", "x, M", "v, w", "K, K", "x, v"],
    "*axes *dims": ["", "1, 0", "(1, 0)", "0, 2, 1", "0, 1", "-1, 0, 1"],
    "*shape *sizes": ["3, 2", "(3, 2)", "-1", "3", "1, -1", "[2, 3]"],
    "*bounds": ["3", "1, 4", "4, 0, -2"],
    "*more": ["", "SCALAR", "SCALAR, 0.6"],
}
_OPERANDS = [
    *["ARRAY"] * 4, *["LIKE"] * 4, "SCALAR", "SCALAR", "p", "p", "(1 + p)", "M", "K", "v", "2",
    "0.5", "XP.arange(1, 4)", "(x > 0)", "[a, b, 0.5]",
]
# fmt: on
ARGUMENTS = {name: texts for names, texts in _CHOICES.items() for name in names.split()}
_NAME = re.compile(r"(?<!')\b[A-Za-z]\w*\b(?![='])")
_TYPES = {"FLOAT": "XP.float64", "INT": "XP.int64", "BOOL": "XP.bool"}
_OF_SCALARS = ("math.", "sympy.")


@cache
def paths_of(dialect):
    return sorted({path for path in (*FUNCTIONS, *VALUES) if path.startswith(dialect.owners)})


@cache
def _table_parameters(path):
    """Each parameter's name, whether it is needed, and whether it goes by keyword alone."""
    spec = ast.parse(f"def f({FUNCTIONS[path].parameters}): ...").body[0].args
    ordered = [*spec.posonlyargs, *spec.args]
    needed = len(ordered) - len(spec.defaults)
    parameters = [(each.arg, at < needed, False) for at, each in enumerate(ordered)]
    if spec.vararg:
        parameters.append((f"*{spec.vararg.arg}", True, False))
    return parameters + [(each.arg, False, True) for each in spec.kwonlyargs]


@cache
def _real_parameters(path):
    try:
        function = pkgutil.resolve_name(path)
        parameters = inspect.signature(function).parameters.values()
    except (ValueError, TypeError, AttributeError):
        return _table_parameters(path)
    if isinstance(function, np.ufunc):  # its `where` leaves entries unset
        parameters = [each for each in parameters if each.name in _SAFE_IN_UFUNCS]
    return [
        (each.name, each.default is each.empty, each.kind is each.KEYWORD_ONLY)
        for each in parameters
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _arguments(writer, path, is_method):
    rng, first = writer.rng, writer.pick(bool)
    parameters = _real_parameters(path) if rng.random() < 0.2 else _table_parameters(path)
    usual = ["SCALAR", "SCALAR", "2", "-a"] if path.startswith(_OF_SCALARS) else _OPERANDS
    if path.startswith("scipy.linalg."):  # it would take a mask in float32
        usual = [text for text in usual if ">" not in text]
    arguments, by_keyword = [], False
    for at, (name, is_needed, is_keyword) in enumerate(parameters):
        if not is_needed and rng.random() < (0.5 if at < 3 else 0.75):
            by_keyword = True
            continue
        choices = ARGUMENTS.get(name, usual)
        if is_method and at == 0:
            choices = ["LIKE", "LIKE", "LIKE", "p", "M", "K", "(1 + p)", "(x > 0)", "x.sum()"]
        text = rng.choice(choices).replace("XP", writer.xp)
        if "jax.lax" in text:
            text = writer.member(text)
        text = text.replace("LIKE", writer.pick(lambda shape: shape == writer.shape(first)))
        text = text.replace("SCALAR", writer.pick(lambda shape: not shape))
        text = text.replace("ARRAY", writer.pick(bool)).replace("ANY", writer.pick())
        by_keyword |= is_keyword or rng.random() < (0.04 if is_needed else 0.4)
        is_named = by_keyword and name[0] != "*" and not (is_method and at == 0)
        arguments.append(f"{name}={text}" if is_named else text)
    return list(filter(None, arguments))


def _spelt_out(writer, name):
    """What a name in a test case stands for. Real arrays follow an input, and keep their kind."""
    if name not in ARRAYS:
        return _TYPES.get(name, name).replace("XP", writer.xp)
    array = ARRAYS[name]
    if array.dtype.kind != "f":
        return f"{writer.xp}.{writer.dialect.from_list}({array.tolist()})"
    return f"({writer.xp}.{writer.dialect.from_list}({array.round(4).tolist()}) * (1 - a / 50))"


def _case_arguments(writer, cases):
    call = ast.parse(f"f({writer.rng.choice(cases).lstrip('!')})", mode="eval").body
    texts = map(ast.unparse, [*call.args, *call.keywords])
    return [_NAME.sub(lambda name: _spelt_out(writer, name[0]), text) for text in texts]


def _use(writer, path, callee):
    """An expression that uses the path, where `callee` spells it unless it is of an array."""
    name = path.rpartition(".")[2]
    if path not in FUNCTIONS or (path in VALUES and writer.rng.random() < 0.3):
        value = callee or f"{writer.pick(bool)}.{name}"
        forms = ["{0}", "{0}", "{0}[-1]", "{1}.ones(3, dtype={0})", "x[:, {0}]", "1 / {0}"]
        return writer.rng.choice(forms).format(value, writer.xp)
    cases = CASES.get(name, []) + CASES_BY_PATH.get(path, [])
    if cases and writer.rng.random() < 0.25:
        arguments = _case_arguments(writer, cases)
    else:
        arguments = _arguments(writer, path, is_method=not callee)
    if not callee:
        callee = f"{arguments.pop(0)}.{name}"
    call = f"{callee}({', '.join(arguments)})"
    if path.startswith("sympy."):
        return f"float({call})"
    if any(word in path for word in _DRAWS):  # only the shapes of draws can agree
        return f"0 * {call}"
    if name in ("eigh", "svd"):  # the signs of vectors are each LAPACK's own choice
        return f"abs({call}[{writer.rng.randrange(2)}])"
    return call + writer.rng.choice(
        ["", "", "", "[0]", ".values", "[1]"] if "torch" in path else [""]
    )


def write_call(writer):
    """Try to use one path; whether the library took it."""
    path = writer.rng.choice(paths_of(writer.dialect))
    owner, _, name = path.rpartition(".")
    if owner == writer.dialect.array_class:
        callee = ""
    elif owner == _GENERATOR:
        callee = f"{writer.member('numpy.random.default_rng')}(0).{name}"
    elif owner.startswith("scipy.stats."):  # a distribution is an object, and no module
        callee = f"{writer.member(owner)}.{name}"
    else:
        callee = writer.member(path)
    for attempt in range(_ATTEMPTS):
        result, use = writer.fresh(), _use(writer, path, callee)
        ending = "[-1]" if attempt % 4 == 3 else ""  # for a shape or a range
        if writer.add(f"{result} = {use}{ending}", [result]):
            writer.paths.add(path)
            return True
    return False
