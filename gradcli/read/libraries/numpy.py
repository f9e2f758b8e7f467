"""NumPy, and the rows that jax.numpy has in common with it."""

from dataclasses import dataclass
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import sequence
from gradcli.read.libraries.rows import step, table
from gradcli.read.operations import Operations


@dataclass(frozen=True)
class Generator:
    """What `default_rng` gives. Its draws are inputs, and follow gradcli's own seed."""


@step
def generator(ops: Operations) -> Generator:
    return Generator()


@step
def last_two_first(ops: Operations, a: Any) -> tuple[int, ...]:
    return (-2, -1, *range(len(ops.node(a).shape) - 2))


@step
def columns(ops: Operations, arrays: Any) -> tuple[Node, ...]:
    parts = map(ops.node, sequence(ops, arrays))
    return tuple(a if len(a.shape) > 1 else ops.apply("reshape", a, shape=(-1, 1)) for a in parts)


@step
def shaped_like(ops: Operations, weights: Any, a: Any) -> Node:
    if ops.node(weights).shape != ops.node(a).shape:
        raise ops.error("weights are read only in the shape of the array that they weigh")
    return ops.node(weights)


table(
    "numpy numpy.ndarray jax.numpy jax.Array",
    """
sum mean(a, axis=None, dtype=None, out=None, keepdims=False): _(a, axis, keepdims)
max(a, axis=None, out=None, keepdims=False): amax(a, axis, keepdims)
min(a, axis=None, out=None, keepdims=False): amin(a, axis, keepdims)
var std(a, axis=None, dtype=None, out=None, ddof=None, keepdims=False, *, correction=None):
    _(a, axis, ddof=either(ddof, correction, 0), keepdims=keepdims)
any(a, axis=None, out=None, keepdims=False): amax(cast(a, 'bool'), axis, keepdims) > 0
all(a, axis=None, out=None, keepdims=False): amin(cast(a, 'bool'), axis, keepdims) > 0
dot(a, b): dot(a, b)
trace(a, offset=0, axis1=0, axis2=1, dtype=None): trace(a)
squeeze(a, axis=None) -> view: squeeze(a, axis)
swapaxes(a, axis1, axis2) -> view: swapaxes(a, axis1, axis2)
ravel(a, order='C') -> maybe: ravel(a)
copy(a): cast(a)
astype(x, dtype, *, copy=True): cast(x, dtype)
""",
)

table(
    "numpy jax.numpy",
    """
exp exp2 expm1 log log2 log10 log1p sqrt cbrt square abs absolute fabs sign negative sin cos tan
    arcsin arccos arctan asin acos atan sinh cosh tanh arcsinh arccosh arctanh asinh acosh
    atanh(x, /, out=None, *, dtype=None): _(x)
add subtract multiply divide true_divide power pow maximum minimum fmax fmin logaddexp arctan2
    atan2 hypot(x1, x2, /, out=None, *, dtype=None): _(x1, x2)
positive(x, /): cast(x)
float_power(x1, x2, /): x1**x2
reciprocal(x, /): float_ratio(1, x)
deg2rad radians(x, /): x * (pi / 180)
rad2deg degrees(x, /): x * (180 / pi)
floor_divide(x1, x2, /): x1 // x2
mod remainder(x1, x2, /): x1 % x2
greater(x1, x2, /): x1 > x2
greater_equal(x1, x2, /): x1 >= x2
less(x1, x2, /): x1 < x2
less_equal(x1, x2, /): x1 <= x2
equal(x1, x2, /): x1 == x2
not_equal(x1, x2, /): x1 != x2
logical_and logical_or(x1, x2, /): _(x1, x2)
logical_not(x, /): logical_not(x)
where(condition, x, y, /): where(condition, x, y)
clip(a, a_min=None, a_max=None, *, min=None, max=None):
    clip(a, either(a_min, min), either(a_max, max))
amax amin(a, axis=None, out=None, keepdims=False): _(a, axis, keepdims)
average(a, axis=None, weights=None, *, keepdims=False): mean(a, axis, keepdims) if weights is None
    else sum(a * shaped_like(weights, a), axis, keepdims) / sum(weights, axis, keepdims)
inner(a, b, /): dot(a, swapaxes(b, -1, -2) if has_axes(b, 2) else b) if has_axes(a, 1) else a * b
vecdot(x1, x2, /): sum(x1 * x2, -1)
atleast_1d(a, /) -> same: cast(a) if has_axes(a, 1) else ravel(a)
atleast_2d(a, /) -> view: cast(a) if has_axes(a, 2) else reshape(a, 1, -1)
column_stack(tup): concatenate(columns(tup), 1)
matmul(a, b, /, *, precision=None): a @ b
outer(a, b): outer(a, b)
vdot(a, b, /): ravel(a) @ ravel(b)
einsum(subscripts, /, *operands, optimize=False, precision=None) -> alone:
    einsum(subscripts, *operands)
diag(v, k=0) -> maybe: diag(v)
transpose permute_dims(a, axes=None) -> view: transpose(a, axes=axes)
matrix_transpose(x, /) -> view: swapaxes(x, -1, -2)
reshape(a, shape=None, order='C', *, newshape=None) -> maybe: reshape(a, either(shape, newshape))
expand_dims(a, axis) -> view: expand_dims(a, axis)
concatenate concat stack(arrays, axis=0, *, dtype=None): _(arrays, axis)
vstack hstack(tup, *, dtype=None): _(tup)
shape(a): shape(a)
ndim(a): rank(a)
size(a, axis=None): size(a) if axis is None else length(a, axis)
array(object, dtype=None, *, copy=True): cast(object, dtype)
asarray(a, dtype=None) -> same: cast(a, dtype)
zeros ones(shape, dtype=None): _(shape)
zeros_like ones_like(a, dtype=None): cast(_(a), dtype_of(a) if dtype is None else dtype)
eye(N, M=None, k=0, dtype=None): eye(N, M)
identity(n, dtype=None): eye(n)
arange(start, stop=None, step=1, dtype=None): range_of(start, stop, step)
float32(x, /): cast(x, 'float')
float64 double(x, /) -> same: cast(x, 'float')
int32(x, /): cast(x, 'int')
int64(x, /) -> same: cast(x, 'int')
float32 float64 double single: dtype_named('float')
int32 int64 int_: dtype_named('int')
bool bool_: dtype_named('bool')
pi: pi
e: e
inf: infinity()
newaxis: None
""",
)

table(
    "numpy.ndarray jax.Array",
    """
clip(a, min=None, max=None): clip(a, min, max)
transpose(a, *axes) -> view: transpose(a, *axes)
reshape(a, *shape, order='C') -> maybe: reshape(a, *shape)
flatten(a, order='C'): ravel(a)
item(a): reshape(a, ()) if has_axes(a, 1) else cast(a)
T -> view: transpose(self)
mT -> view: swapaxes(self, -1, -2)
shape: shape(self)
size: size(self)
ndim: rank(self)
dtype: dtype_of(self)
""",
)

table(
    "numpy.random numpy.random.Generator",
    """
standard_normal(size=None, dtype=None): stretched('randn', size, 0, 1)
random(size=None, dtype=None): stretched('rand', size, 0, 1)
normal(loc=0, scale=1, size=None): stretched('randn', size, loc, scale)
uniform(low=0, high=1, size=None): stretched('rand', size, low, high - low)
""",
)

table(
    "numpy.random",
    """
randn rand(*sizes): _(*sizes)
randint(low, high=None, size=(), dtype=None): randint(low, high, size)
default_rng(seed=None): generator()
""",
)

table(
    "numpy.random.Generator",
    "integers(low, high=None, size=(), dtype=None): randint(low, high, size)",
)
