"""Arguments for every function of every library, by its name.

A case is tried on each row of that name, with the first argument as a method's owner, and counts
wherever the real library accepts it. A case that starts with `!` must be refused.
"""

import re

import numpy as np

from support import framework_cases
from support.array_cases import ARRAY_CASES

_random = np.random.default_rng(0)
SHAPES = {"v": (3,), "w": (3,), "M": (2, 3), "N": (2, 3), "S": (3, 3), "T": (2, 3, 4)}
SHAPES |= {"U": (2, 4, 3), "B": (3, 3, 3), "C": (2, 1, 3, 1), "one": (1, 1)}
ARRAYS = {name: 2 * _random.normal(size=shape) for name, shape in SHAPES.items()}
ARRAYS |= {
    "P": _random.uniform(0.1, 0.9, (2, 3)),
    "Q": _random.uniform(0.1, 0.9, (2, 3)),
    "D": ARRAYS["S"] @ ARRAYS["S"].T + np.eye(3),
    "lopsided": ARRAYS["S"] + 12 * np.eye(3),
    "stacked": ARRAYS["B"] + 12 * np.eye(3),
    "flat": np.outer([1.0, 2.0], [1.0, 0.0, 4.0]),
    "upper": np.triu(ARRAYS["S"] + 12 * np.eye(3)),
    "nought": np.zeros(2),
    "s": np.array(0.4),
    "big": np.array([1.5, 19.0, 20.5]),
    "y": np.array([2, 0]),
    "Y": np.array([[2, 0, 1, 1], [0, 1, 2, 0]]),
    "skipped": np.array([2, -100]),
    "k": np.array([-7, 4, 5]),
    "mask": ARRAYS["M"] > 0,
    "other": ARRAYS["N"] > 0,
}
ARRAYS |= {name: _random.normal(size=shape) for name, shape in framework_cases.SHAPES.items()}
ARRAYS |= {name: np.array(entries) for name, entries in framework_cases.PICKS.items()}


def _by_name(text):
    found = {}
    for line in re.sub(r"\n +", " ", text).strip().splitlines():
        names, _, cases = line.partition(":")
        for name in names.split():
            found.setdefault(name, []).extend(case.strip() for case in cases.split("|"))
    return found


CASES = _by_name("""
exp exp2 exp10 expm1 cbrt square reciprocal abs absolute fabs Abs sign sgn negative neg erf sin cos
    tan sec csc cot atan arctan sinh cosh tanh sech csch coth asinh arcsinh sigmoid expit logistic
    log_expit log_sigmoid logsigmoid softplus silu swish relu elu leaky_relu gelu softsign soft_sign
    degrees radians rad2deg deg2rad: 0.4 | s | M
exp: M, dtype=FLOAT | !M, N | !M, where=mask | !M, out=N
log ln log2 log10 log1p sqrt asin acos atanh arcsin arccos arctanh logit: 0.4 | P
log ln: 0.4, 3
logit: P, eps=0.3 | P, eps=0.6
acosh arccosh: 1.5 | big
elu: M, 0.3 | M, alpha=0.3
leaky_relu: M, 0.3 | M, negative_slope=0.3
relu silu: M, inplace=False | !M, inplace=True
gelu: M, approximate=False | M, approximate=True | M, approximate='tanh' | M, approximate='none'
softplus: big | M, 2 | M, beta=2, threshold=1
add subtract sub multiply mul divide div true_divide maximum minimum fmax fmin logaddexp atan2
    arctan2 hypot greater greater_equal less less_equal equal not_equal gt ge lt le eq ne Max Min:
    0.4, -1.5 | M, N | M, M | M, v
add sub subtract: M, N, alpha=3
div: !M, N, rounding_mode='floor'
pow power float_power Pow: 0.4, 1.5 | P, N | M, 3 | P, exponent=2 | !2, 3, 5
integer_pow: M, 3
Rational: 1, 3
floor_divide mod remainder: k, 3
logical_and logical_or add multiply mul maximum minimum: mask, other
add: mask, 1
abs max min amax amin: mask
stack concatenate vstack: [mask, other]
where: mask, other, mask
logical_not: mask | M
where select: mask, M, N | M, mask, N | !mask
clip clamp: M, -1, 1 | M, None, 1 | M, min=0 | M, max=0.5 | M, a_min=-1, a_max=1 | -1.0, M, 1.0
clamp_min clamp_max: M, 0.5
sum mean amax amin max min var std logsumexp: v | T | T, axis=1 | T, axis=-1, keepdims=True | T, 1
    | T, axis=(0, 2) | T, dim=1, keepdim=True
sum mean amax amin max min var std: T, 1, True
sum mean: T, 1, FLOAT, None, True | T, dtype=FLOAT | T, dim=[0, 1] | mask | !T, dtype=INT
    | !M, where=mask
sum fsum: [0.5, 2] | [v, w] | [v, w], 2
max min: 0.4, 2 | 1, 3, 2 | [1, 3, 2] | M, N | M, s | M, other=N | !v, initial=9
var std: T, ddof=1 | T, 0, None, None, 1 | T, unbiased=False | T, 1, False, True | T, correction=2
logsumexp: !M, b=P
softmax log_softmax: v | M | T | T, 0 | T, axis=1 | T, dim=1 | T, axis=(0, 1)
any all: mask | mask, 0 | M, axis=1, keepdims=True | mask, dim=1
average: M | M, 1 | M, weights=P | M, 0, P | !M, 1, big
inner vecdot: v, w | M, N | M, v
inner: 2.0, v | 2.0, M | T, T
atleast_1d atleast_2d: s | v | M
column_stack: [v, w] | [S, v]
positive relu6 mish hard_tanh hardtanh: M | big
hardtanh: M, -2, 0.5
normalize: M | T, dim=-1 | M, p=1 | M, eps=3
lerp: M, N, 0.3
smooth_l1_loss huber_loss: M, N | M, N, reduction='none' | M, N, beta=2 | M, N, delta=2
requires_grad_: M, False
one_hot: y, 4 | Y, num_classes=3
norm vector_norm: v | M | T | v, ord=1 | M, axis=0 | M, 1, 1, True | M, 2, 0 | M, p=1 | T, p=2
    | T, dim=(0, 1) | M, p='fro', dim=1
vector_norm: M, ord=1 | v, ord=1.5 | T, ord=0 | T, ord=-1
matrix_norm: M | T | T, keepdims=True | T, dim=(0, 1) | M, ord=2 | T, ord='nuc' | T, ord=-1
    | T, ord=1, keepdims=True | T, ord=-2, dim=(2, 0), keepdim=True
matmul dot mm: M, S
matmul dot vdot outer: v, w
matmul mv dot: M, v
matmul bmm: T, U
dot: 2.0, v
vdot: M, N
einsum: 'ij,kj->ik', M, N | 'ii', S | '...j,j', M, v | 'ij,j', M, v, optimize=True
trace: S | M | T | !S, offset=1
diag: v | M | !v, 1
inv inverse det: S | B
logdet: D
solve: S, v | S, D | !S, v, left=False | D, v, assume_a='pos'
cholesky: D | lopsided | lopsided, lower=True | lopsided, upper=True | stacked
    | lopsided, symmetrize_input=False
cho_factor: upper
cho_solve: (S, True), v | (S, False), D
cholesky_solve: D, S | D, S, upper=True | B, B
cholesky_inverse: S | S, upper=True
solve_triangular: S, v | S, D, lower=True | S, v, trans='T' | S, D, 1, True, True | S, D, upper=True
    | S, M, upper=False, left=False | B, B, upper=False, unitriangular=True | B, B, lower=True
slogdet expm matrix_exp eigvalsh eigh: S | B
eigvalsh eigh: S, UPLO='U' | S, lower=False | S, eigvals_only=True | S, symmetrize_input=False
svd: S | M, full_matrices=False | U, False | M, compute_uv=False
svdvals pinv pinverse: M | S | U | flat
matrix_power: S, 0 | S, 1 | B, 6 | S, -3
multi_dot: [M, S, D]
norm: v, 3 | v, 0 | v, 1e999 | v, -1e999 | M, 1e999 | M, 'nuc' | M, -2 | T, 1, (2, 0), True
gamma gammaln lgamma digamma psi erfc ndtr log_ndtr: 0.4 | -2.5 | s | M | big
erfc ndtr log_ndtr: -30.0
polygamma: 0, P | 2, P
betaln xlogy xlog1py: P, Q | 0.4, 1.5
xlogy: nought, nought
pdf logpdf cdf logcdf sf logsf: M | 0.4 | M, v | M, N, P | M, scale=2.5
transpose: M | T | T, (1, 0, 2) | T, 2, 0, 1 | M, 0, 1 | T, -1, 1 | M, 1, 1
permute permute_dims: T, (1, 2, 0) | T, 1, 2, 0
swapaxes swapdims: T, 0, -1
t matrix_transpose: M | T | v
reshape: T, (4, 6) | T, -1, 2 | T, -1 | T, shape=(6, 4) | !T, (4, 6), order='F'
view: T, 4, -1 | T, (24,) | !T, INT
reshape_as view_as: T, U
ravel flatten: T | v | s | !T, 'F'
flatten: T, 1 | C, 1, 2 | T, end_dim=1 | T, 1, 1
squeeze: C | C, 1 | C, 0 | C, (1, 3) | C, axis=-1
expand_dims unsqueeze: M, 1 | M, -1
concatenate concat cat stack: [M, N] | [M, N], 1 | (M, N), axis=-1 | [M, N], dim=1
vstack hstack: [v, w] | [M, N]
copy clone contiguous cpu array asarray tensor as_tensor: M | mask
from_numpy: numpy_M
array asarray tensor as_tensor: 2.5 | [[1, 2], [3, 4]] | [0.5, -1.5, 2.5], dtype=INT
    | [0.5, 0], dtype=BOOL | !M, dtype=INT
astype to type: mask, FLOAT | mask, INT | k, FLOAT | M, BOOL | y, INT | !M, INT
astype: mask, 'float64' | mask, float | !M, 'float16' | !M, 'uint8'
to: M, 'cpu' | mask, 'cpu', FLOAT | mask, dtype=FLOAT, device='cpu'
type_as: mask, M
float double float32 float64 bool: 0.5 | s
int long int32 int64: -2.5 | mask_entry
item: s | one
len shape size ndim dim numel: T
size: T, 1 | T, -1
zeros ones: 3 | (2, 3) | 2, 3 | (2,), dtype=INT | (2,), dtype=BOOL | size=(2, 3)
zeros_like ones_like: M | y | mask | y, dtype=FLOAT
eye identity: 3
eye: 2, 3 | !3, k=1
arange range: 4 | 1, 4 | 7, 1, -2 | 4, dtype=FLOAT
mse_loss l1_loss: M, N | M, N, reduction='sum' | M, N, reduction='none'
binary_cross_entropy binary_cross_entropy_with_logits: P, Q | P, Q, reduction='sum'
    | P, Q, weight=big, reduction='none' | P, Q, big
cross_entropy nll_loss: M, y | T, Y | M, y, reduction='sum' | T, Y, reduction='none'
    | M, skipped, reduction='sum'
nll_loss: M, skipped
cross_entropy: M, P | T, T | T, T, reduction='none'
""")

for _name, _cases in _by_name(ARRAY_CASES + framework_cases.CASES.lstrip()).items():
    CASES.setdefault(_name, []).extend(_cases)

# Cases that only some libraries read, or in which they differ.
CASES_BY_PATH = {
    "numpy.dot": ["T, U"],
    "numpy.linalg.norm": ["M, 2", "M, 1"],
    "torch.linalg.norm": ["M, 2"],
    "scipy.linalg.solve": ["lopsided, v, assume_a='sym'", "lopsided, v, True, assume_a='pos'"],
    "jax.scipy.linalg.solve": ["lopsided, v, assume_a='pos'", "lopsided, v, True, assume_a='pos'"],
    "numpy.linalg.solve": ["B, S", "B, v"],
    "torch.linalg.solve": ["B, S", "B, v", "B, B"],
    "torch.Tensor.var": ["T, False"],
    "torch.einsum": ["'ij,j', [M, v]"],
    "numpy.reciprocal": ["!k", "!2", "![1, 2]"],
    "torch.reciprocal": ["k"],
    "torch.cosine_similarity": ["M, N, eps=3"],
    "builtins.float": ["'-inf'", "'1e-3'", "!'nan'"],
    "jax.lax.div": ["!k, k"],
}

# Large enough for the mean and the spread of two draws to agree.
DRAWS = _by_name("""
randn rand: 100, 50
randn_like rand_like: wide
standard_normal random: (100, 50) | size=5000
normal uniform: size=5000 | 1, 3, (100, 50)
randint integers: 2, 5, (100, 50) | 3, size=(5000,)
""")

# A bare name's arguments, and what it means in the real libraries. `_` is the name.
BARE = _by_name("""
exp exp2 expm1 cbrt square reciprocal abs absolute fabs sign negative sin cos tan arctan sinh cosh
    tanh arcsinh array asarray copy float64 ravel shape size squeeze zeros_like ones_like diag
    trace transpose: M => np._(M)
log log2 log10 log1p sqrt arcsin arccos arctanh: P => np._(P)
arccosh: big => np._(big)
asin acos atan asinh atanh erf sec csc cot sech csch coth ln: 0.4 => mpmath._(0.4)
acosh: 1.5 => mpmath._(1.5)
log ln: 0.4, 3 => math.log(0.4, 3)
Abs: M => abs(M)
sgn: M => np.sign(M)
float item: s => float(s)
len: M => len(M)
add subtract multiply divide true_divide maximum minimum fmax fmin logaddexp arctan2 hypot outer:
    M, N => np._(M, N)
atan2: M, N => np.arctan2(M, N)
power pow Pow: P, N => P**N
max Max: M, 0 => np.maximum(M, 0) | M, axis=0 => M.max(0)
min Min: M, 0 => np.minimum(M, 0) | M, axis=0 => M.min(0)
logical_and logical_or: mask, other => np._(mask, other)
logical_not: mask => ~mask
where: mask, M, N => np._(mask, M, N)
clip clamp: M, -1, 1 => np.clip(M, -1, 1)
sum mean var std amax amin: T => np._(T) | T, 1, keepdims=True => np._(T, 1, keepdims=True)
var std: T, ddof=1 => np._(T, ddof=1)
sigmoid σ expit logistic: M => special.expit(M)
log_sigmoid logsigmoid log_expit: M => special.log_expit(M)
logit: P => special.logit(P)
softplus: M => np.logaddexp(0, M)
softmax log_softmax logsumexp: T => special._(T, axis=-1) | T, 0 => special._(T, 0)
relu ReLU: M => np.maximum(M, 0)
silu swish: M => F.silu(tensor(M))
gelu elu leaky_relu: M => F._(tensor(M))
elu leaky_relu: M, 0.3 => F._(tensor(M), 0.3)
cross_entropy: M, y => F._(tensor(M), tensor(y)) | M, P => F._(tensor(M), tensor(P))
binary_cross_entropy bce: P, Q => F.binary_cross_entropy(tensor(P), tensor(Q))
binary_cross_entropy_with_logits bce_with_logits:
    M, Q => F.binary_cross_entropy_with_logits(tensor(M), tensor(Q))
matmul dot: T, U => np._(T, U)
einsum: 'ij,kj', M, N => M @ N.T
tr: S => np.trace(S)
inv det norm: S => np.linalg._(S) | B => np.linalg._(B)
cholesky eigh eigvalsh slogdet svd pinv: lopsided => np.linalg._(lopsided)
svdvals expm: S => linalg._(S)
matrix_power: S, 3 => np.linalg._(S, 3)
solve_triangular: S, v => linalg._(S, v)
cho_factor: D => (linalg.cholesky(D), False)
cho_solve: (S, True), v => linalg._((S, True), v)
gamma gammaln digamma erfc ndtr log_ndtr: M => special._(M)
Gamma Γ: M => special.gamma(M)
lgamma loggamma: M => special.gammaln(M)
polygamma: 1, M => special._(1, M)
betaln xlogy xlog1py: P, Q => special._(P, Q)
logdet: D => np.linalg.slogdet(D)[1]
solve: S, v => np.linalg._(S, v)
swapaxes: T, 0, 2 => np._(T, 0, 2)
reshape: T, 4, 6 => T.reshape(4, 6)
flatten: T => T.flatten()
expand_dims: M, 1 => np._(M, 1)
stack vstack hstack concatenate: [M, N] => np._([M, N])
concat: [M, N], 1 => np.hstack([M, N])
zeros ones eye identity arange: 3 => np._(3)
range: 1, 7, 2 => [1, 3, 5]
randn standard_normal: 100, 50 => np.random.randn(100, 50)
rand random: 100, 50 => np.random.rand(100, 50)
randint: 2, 5, 5000 => np.random._(2, 5, 5000)
""")
