"""Seeded mutations of source text, for the reader."""

import re

import gradcli
from gradcli.core.point import Point
from gradcli.workflows.sources import check_source
from support import ROOT

SAMPLES = sorted((ROOT / "samples").glob("*.grad"))
SEEDS = [
    *(
        re.sub(r"#.*\n", "\n", path.read_text())
        for path in SAMPLES
        if "two_layer" not in path.name and path.stem != "classifier"
    ),
    "def f(a, b=2):\n    c = a*b\n    return c^2\n"
    "g = lambda t: f(t, b=3)\nh(u) = σ(u)²\ng(x) + h(y)",
    "a, b = 1, [1, 2]\na += 3x\nb[0] = a\nsqrt(a) if a > 0 and not b[1] == 2 else max(*b.shape, a)",
    "x = [[1, 2], [3, 4]]\nf = einsum('ij,jk', x, x).T.reshape(-1)[::2].sum()\n"
    "backward(f)\ndx = 2*x\ndx[0] -= df",
    "A = randn(2, 2)\n"
    "concatenate([solve(A, ones(2)), diag(A)], axis=0).var(ddof=1) + norm(A, 'fro')",
]
PIECES = [
    *"()[],.:;=+-*/^@%<>&|~'\"\\#\n\t_²·θ\0\x1b{}$",
    *"** // == ... if else and not def return lambda None True import".split(),  # noqa: SIM905
    *"backward( wrt( np. .T .shape".split(),  # noqa: SIM905
    *"0 1 -1 0.5 1e308 1e-320 99999999999 axis= keepdims= () [] (1,2) 'ij' x np.inf pi e".split(),  # noqa: SIM905
    *"sum( max( log( randn( zeros( arange( eye( stack( reshape( len( where( softmax( det(".split(),  # noqa: SIM905
    "__import__('os').abort()",
    "exit()",
    ".__class__",
]

BLOCK_SEEDS = [
    "h = x\nfor t in range(3):\n    h = tanh(w * h + t)\n    if t == 1:\n        continue\n"
    "    h += 1\nh * h",
    "def f(a, n):\n    while n > 0:\n        a, n = sin(a), n - 1\n    if a > 0:\n"
    "        return a\n    elif a < -1:\n        return -a\n    else:\n        return a * a\n"
    "f(x, 2)",
    "p = {'a': x, 'b': y}\ns = []\nfor i, (k, v) in enumerate(p.items()):\n"
    "    s.append(v * i)\nsum([u**2 for u in s])",
    "v = randn(4)\ns = 0\nfor i in range(1, len(v)):\n    for j in range(2):\n"
    "        s += v[i] * v[j]\n    if i > 2:\n        break\ns",
]
BLOCK_PIECES = [
    *PIECES,
    *"for in while elif break continue pass with try del range( zip(".split(),  # noqa: SIM905
    *("\n    ", "\n        ", ":\n"),
]
LATEX_SEEDS = [
    r"\frac{1}{1 + e^{-x}} + \sqrt[3]{y^2} \cdot \log_2 \left( 1 + x^2 \right)",
    r"$L = \frac{1}{n} \sum_{i=1}^{n} (\hat{y}_i - y_i)^2 + \lambda |b|$",
    r"\mathbf{x}^\top A \mathbf{x} + \| x \|_2^2 + \langle x, x \rangle",
    r"\begin{equation} \sigma(W^{[1]} x) \operatorname{tanh}(\theta_0) \sin^2 x \end{equation}",
]
LATEX_PIECES = [
    *"{}{}^_()[]|$&,=.'12 ",
    *r"\\ \, \| {} \frac \sqrt \sum \left \right \hat \text \top \begin \end".split(),  # noqa: SIM905
    *r"\mathbf \langle \rangle \cdot \log \sigma \infty \ \partial".split(),  # noqa: SIM905
]


def mutated(random, seeds, pieces):
    words = re.findall(r"\\?\w+|\s+|.", random.choice(seeds))
    for _ in range(random.choice([1, 1, 2, 3])):
        at, piece = (
            random.randrange(len(words)),
            random.choice([random.choice(pieces), random.choice(words)]),
        )
        closed = [piece, words[at], ")"] if piece[-1] == "(" else [piece, words[at]]
        words[at : at + 1] = random.choice([[], [piece], [piece], closed])
    return "".join(words)


def try_mutated_text(random, seeds=SEEDS, pieces=PIECES):
    """Every text gets a result, or an error that points into it."""
    text = mutated(random, seeds, pieces)
    try:
        if "backward" in text:
            return [check.status for check in check_source(text, Point()).checks.values()]
        report = gradcli.differentiate(text)
        assert report.status in str(report)
        return [report.status]
    except gradcli.GradError as error:
        assert error.place or "nothing to differentiate" in error.message, f"{text!r}: {error}"
        assert not error.place or error.place.line <= text.count("\n") + 1, repr(text)
        return ["error"]
    except Exception as error:
        raise AssertionError(f"{text!r}: {error!r}") from error


def try_mutated_blocks(random):
    return try_mutated_text(random, BLOCK_SEEDS, BLOCK_PIECES)


def try_mutated_latex(random):
    return try_mutated_text(random, LATEX_SEEDS, LATEX_PIECES)
