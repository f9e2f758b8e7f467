"""The gate that idioms print through, which carries its own template, and the helpers they call."""

from gradcli.gates.record import Gate, Helper

_HELPERS = [
    Helper(
        "logistic_loss",
        np="""\
def logistic_loss(z, y):
    return np.log1p(np.exp(-np.abs(z))) + (np.maximum(z, 0.0) - y * z)""",
    ),
    Helper(
        "step",
        np="""\
def step(z):
    slope = (z > 0).astype(float)
    slope[z == 0] = 0.5  # a tie splits the gradient evenly
    return slope""",
    ),
    Helper(
        "to_winners",
        np="""\
def to_winners(grad, entries, best, axis):
    winners = entries == best
    has_no_tie = np.count_nonzero(winners) == best.size and not np.isnan(best).any()
    return winners * (1.0 * grad) if has_no_tie else share(grad, winners, axis)""",
    ),
    Helper(
        "Softmax",
        np='''\
class Softmax:
    """A softmax and its logarithms, from one pass of exponentials."""

    def __init__(self, z, axis):
        self.axis = axis
        self.top = z.max(axis=axis, keepdims=True)
        self.shifted = z - self.top
        self.exps = np.exp(self.shifted)
        self.total = self.exps.sum(axis=axis, keepdims=True)

    def probs(self):
        return self.exps / self.total

    def log_probs(self):
        return self.shifted - np.log(self.total)

    def logsumexp(self, keepdims=False):
        result = self.top + np.log(self.total)
        return result if keepdims else result.squeeze(self.axis)[()]''',
    ),
    Helper(
        "LU",
        np='''\
class LU:
    """One factorisation of a square matrix, for all that is asked of it."""

    def __init__(self, matrix):
        if matrix.shape[0] != matrix.shape[1]:
            raise np.linalg.LinAlgError("the matrix must be square")
        self.lu, self.pivots, self.zero_pivot = linalg.lapack.dgetrf(matrix)

    def solve(self, b, transposed=False):
        return linalg.lapack.dgetrs(*self.invertible(), b, trans=transposed)[0]

    def inverse(self):
        return linalg.lapack.dgetri(*self.invertible(), lwork=64 * len(self.lu))[0]

    def logdet(self):
        diagonal = self.lu.diagonal()
        swaps = np.count_nonzero(self.pivots != np.arange(len(diagonal)))
        sign = (-1.0) ** (swaps + np.count_nonzero(diagonal < 0))
        return np.log(np.abs(diagonal)).sum() + np.log(sign)

    def invertible(self):
        if self.zero_pivot:
            raise np.linalg.LinAlgError("Singular matrix")
        return self.lu, self.pivots''',
    ),
]

GATES = [
    Gate(
        "spelt",
        None,
        lambda use: use.options["code"],
        shape=lambda shapes, like, **_: like,
        helpers=_HELPERS,
    ),
]
