"""What PyTorch and JAX need alike."""

from collections.abc import Callable

from gradcli.gates import GATES
from gradcli.gates.frameworks.dialect import by_name
from gradcli.gates.indexing import subscript
from gradcli.gates.record import Use

SAME_AS_NUMPY = (
    "abs arccos arccosh arcsin arcsinh arctan arctan2 arctanh broadcast_to ceil concatenate cos "
    "cosh cumprod cumsum diag einsum exp expm1 eye floor hypot log log10 log1p log2 logaddexp "
    "logical_not moveaxis ones ones_like outer sign sin sinh sqrt stack tan tanh tile tril triu "
    "where zeros linalg.det linalg.inv linalg.slogdet linalg.svd"
)

# In NumPy's terms, but with no branch on a value and no argument that only NumPy has.
PORTABLE_HELPERS = by_name('''
def cofactors(matrix):
    """By singular values, which hold where there is no inverse."""
    left, values, right = np.linalg.svd(matrix)
    others = np.where(np.eye(values.shape[-1]) == 1, 1.0, values[..., None, :]).prod(axis=-1)
    signs = np.sign(np.linalg.det(left @ right))[..., None, None]
    return signs * (left * others[..., None, :]) @ right


def over_gaps(matrix, values):
    """Divide by the gaps between values. The vectors of a repeated value have no gradient."""
    gaps = values[..., None, :] - values[..., :, None]
    is_needed = (matrix != 0) & (np.eye(gaps.shape[-1]) == 0)
    return np.where(is_needed, matrix, 0.0) / np.where(is_needed, gaps, 1.0)


def logsumexp(z, axis=None, keepdims=False):
    top = z.max(axis=axis, keepdims=True)
    total = np.log(np.exp(z - top).sum(axis=axis, keepdims=keepdims))
    return top.reshape(total.shape) + total


def sigmoid(z):
    e = np.exp(np.where(z > 0, -z, z))
    return np.where(z > 0, 1.0, e) / (1.0 + e)


def not_written(name, is_asked_for):
    if is_asked_for:
        raise NotImplementedError(f"this code has no gradient for {name}; add it to --wrt")


def betaln(p, q):
    return special.gammaln(p) + special.gammaln(q) - special.gammaln(p + q)


def ndtr(z):
    return special.erfc(-z / math.sqrt(2)) / 2
''')


def index_tuple(use: Use) -> str:
    return f"np.s_{subscript(use.options['index'])}"


def made_by_numpy(from_number: str, as_array: str) -> dict[str, Callable[[Use], str | None]]:
    """Forms for the gates whose entries only NumPy can make."""

    def form(name: str) -> Callable[[Use], str]:
        def converted(use: Use) -> str:
            template = from_number if use.kind == "real" else as_array
            return template.replace("(a", f"({GATES[name].forward_template(use)}", 1)

        return converted

    return {name: form(name) for name in ("rand", "randn", "randint", "triangle_indices")}
