"""Python's own rules: each source gives what Python gives, or a refusal with its place."""

import numpy as np
import pytest

from gradcli import GradError, differentiate
from gradcli.core.point import Point
from gradcli.read.inputs import load
from gradcli.workflows.sources import check_source

POINT = {
    "x": np.array([0.5, -1.25, 2.0]),
    "M": np.array([[0.3, -0.7, 1.1], [1.9, 0.4, -0.6]]),
    "s": 1.5,
    "t": 0.25,
}


def _point(source):
    words = set("".join(c if c.isalnum() else " " for c in source).split())
    return {name: np.copy(value)[()] for name, value in POINT.items() if name in words}


def _agrees(source, convert=lambda value: value, rel=1e-12):
    names = {"np": np, **{name: convert(value) for name, value in _point(source).items()}}
    exec(source, names)
    report = differentiate(source, _point(source))
    assert report.value == pytest.approx(np.asarray(names["f"]), rel=rel)
    assert report.status == "pass"


MEMORY = [
    "h = 2*x; g = h; h += 1; f = h*g",
    "h = 2*x; g = h; h = h + 1; f = h*g",
    "h = 2*x; g = h.copy(); k = np.asarray(h); j = np.array(h); h *= h; f = g + 2*k + 3*j",
    "a = s; b = a; b += t; f = a*b",
    "g = x; x += 1; f = g*x",
    "h = 2*M; row = h[0]; row *= x; f = h",
    "h = 2*M; row = h[1]; entry = h[1, 1]; h += s; f = row*entry",
    "h = 2*M; c = h.T[::-1][1:]; c[0][1] = s; c -= t; f = h",
    "h = 2*M; h[0][1] = s; h[1][:2] *= t; h.T[2] += 1; f = h",
    "h = 2*M; g = h[[0, 1]]; g += s; h[[1]][0] = t; f = h*g",
    "h = M + 1; v = h.reshape(-1); v[4] = s; w = h[1].reshape(3, 1); w *= t; f = h",
    "h = M + 1; v = h.flatten(); v[4] = s; u = h.ravel(); h[0] = t; f = u*v",
    "h = M.T + 1; v = h.reshape(-1); v[4] = s; f = v",
    "h = M*M; v = h[None].transpose(2, 0, -2); v[1] *= s; f = h",
    "h = M*M; v = np.expand_dims(h, 0).squeeze(); v[:, :x.shape[0] - 1] = s; f = h",
    "h = x*x; h[1:] += h[:-1]; f = h",
    "h = M*M; a, b = h; a += b; f = h",
    "h = M*M; h[0], h[1] = h[1], h[0]; f = h",
    "h = x*x; h[0], h[1] = h[1], h[0]; f = h",
    "h = 2*x; g = h; h[h < 0] = s; h[h > 3] *= t; f = g",
    "h = 2*M; g = h; np.add.at(h[0], [0, 0, 2], x); f = g",
    "def bump(a):\n a += s\n return a\nh = 2*x; bump(h); f = h + bump(h)",
    "def fresh(a):\n a = a + s\n return a\nh = 2*x; f = fresh(h) + h",
    "h = 2*x; L = [h, h*h]; L[0] += s; K = L; K[1] = x; f = h*L[1]",
    "L = [np.zeros(3)]*2; L[0] += x; f = L[1]",
    "a = b = np.zeros(3); a += x; f = b",
    "a = np.zeros(3); b = a; a += x; f = b",
    "a = np.zeros(3); b = np.zeros(3); a += x; b -= x*x; f = a*b",
    "h = 2*x; h[0] = g = s*t; f = h + g",
    "h = np.arange(3)*1.0; h[0] = s; f = h",
    "h = np.arange(3).astype(float); h[0] = s; f = h",
    "h = np.where(x > 0, 1.0, 0.0); h[0] = s; f = h",
    "h = np.arange(3); h[0] = 7; f = h*x",
    "m = x > 0; g = m; m += x > 1; f = (np.add(g, m) + (x > 0)*(x < 1))*x",
    "h = (2*x)[..., 0]; g = h; h += s; f = g",
    "m = x > 0; g = m; m &= x < 1; f = g*x",
]
LISTS = [
    "f = x[[True, False, True]]",
    "f = M[:, np.array([False, True, True])] + M[..., [True, False, False]]",
    "f = M[[[True, False, True], [False, True, False]]]",
    "h = 2*x; h[[True, False, True]] = s; f = h",
    "f = np.array([s, t]*2) + np.array(2*[t] + [s, s])",
    "f = np.array([s, t])*2 + [s, t]",
    "L = [s]; K = L; L += [t]; L *= 2; f = np.array(K)",
    "f = M.reshape((1,) + M.shape + (1,)*2)",
]
SCOPE = [
    "k = 2*s\ndef g(a, b=k): return a*b\nk = 5*s\nf = g(s) + k",
    "k = 2*s\ndef g(a): return a*k\nk = 5*s\nf = g(s)",
    "def g(a): return 2*a\ndef o(a):\n def g(b): return a*b\n return g(a)\nf = o(s) + g(s)",
    "def make(c):\n def g(a): return c*a\n return g\np = make(s); q = make(t); f = p(1) - q(2)",
    "def make(c): return lambda a: c*a\ng = make(s); f = g(t)",
    "def twice(g, a): return g(g(a))\ndef inner(a): return twice(np.sin, a)\nf = twice(inner, s)",
    "def g(a, total=np.zeros(3)):\n total += a\n return total\ng(x); f = g(x*x)",
    "def g(a, b=None): return a*(b or 2)\nf = g(s) + g(s, 3)",
    "def g(a, on=True): return a if on else -a\nh = 2*x; k = g(h); k += 1; f = h",
    "f = (s or t) + 2*(s and t) + 4*(0 or t) + 8*((s > 2) or t) + 16*(0 and t)",
    "f = s if (s and not t > 1) else t",
    "f = s*0b11 + 0o17*t + 0x1f",
]
IMPORTS = [
    "import numpy as xp\nf = xp.log(s)",
    "from numpy import log10 as log, pi as half_turn\nf = log(s)*half_turn",
    "from numpy import (\n  linalg as la,\n  exp,\n)\nf = la.norm(exp(x))",
    "import numpy.linalg\nnorm2 = numpy.linalg.norm\nf = norm2(x)",
    "def exp(a): return a\nfrom math import *\nf = exp(s)*tau",
    "from numpy import amax as max\nf = max(M, 0)",
    "def g(a):\n from numpy import cos as sin\n return sin(a)\nf = g(s) + np.sin(s)",
    "from numpy import *\nf = linalg.norm(x)",
    "import math as np\nf = np.log(s, 2)",
]


@pytest.mark.parametrize("source", MEMORY + LISTS + SCOPE + IMPORTS)
def test_gives_what_python_gives(source):
    _agrees(source)


@pytest.mark.parametrize(
    "source",
    [
        "f = M.var(dim=0) + M.transpose(0, 1).max(1).values",
        "a = x.sum(); b = a; b += 1; f = a",
        "a = x.sum().item(); b = a; b += 1; f = a*x",
        "h = 2*x; g = +h; g -= 1; f = h",
        "h = 2*x; entry = h[0]; entry *= 3; f = h",
        "h = 2*M; g = h.clone(); v = h.view(-1); v[1] = 5; f = h*g",
    ],
)
def test_pytorch_tensors(source):
    torch = pytest.importorskip("torch")
    _agrees(f"import torch\n{source}", torch.tensor)


@pytest.mark.parametrize(
    "source",
    [
        "h = 2*x; g = h; h += 1; f = h*g",
        "h = jnp.sin(M); g = h.at[0].set(x).at[1, 1].add(s); f = h*g",
        "h = np.ones(3); g = h; h += 1; f = g*x",
    ],
)
def test_jax_arrays_never_change(source):
    jnp = pytest.importorskip("jax.numpy")
    _agrees(f"import jax.numpy as jnp\n{source}", jnp.asarray, rel=1e-5)


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("h = M.T + 1; v = h.reshape(-1)\nv[0] = s\nf = h", 3, "line 2 may or may not"),
        ("h = 2*M; v = h[:, 1:].ravel()\nh += s\nf = v", 3, "line 2 may or may not"),
        ("a = 2*x; b = 3*x; c = a if s > 0 else b\nc += 1\nf = a", 3, "may or may not"),
        ("h = 2*x\nh += M\nf = h", 2, "cannot change in place"),
        ("h = np.arange(3)\nh[0] = s\nf = h", 2, "would round"),
        ("h = np.zeros_like(2*np.arange(3))\nh[:2] += s\nf = h", 2, "would round"),
        ("h = np.array([0, 0])\nh[0] = s\nf = h", 2, "would round"),
        ("h = x > 0\nh[0] = s\nf = h", 2, "true and false"),
        ("import jax\nh = 2*x\nh[0] = s", 3, "never changes"),
        ("m = [True, False, True]\nf = x[m]", 2, "where("),
        ("f = x[[True, False]]", 1, "does not fit"),
        ("w = [1, 2]\nf = s*np.array(w*2)", 2, "repeat or join"),
        ("f = np.sum((s > 0) + (s > 1))", 1, "a | b"),
        ("f = np.sum((x > 0) - (x > 1))", 1, "no minus"),
        ("f = tf.exp(x)", 1, "if tf is a module, import it"),
        ("f = s*(6 & 3)", 1, "bit by bit"),
        ("import torch\nf = torch*s", 2, "module torch"),
        ("f = np*2 + np.sin(s)", 1, "module numpy"),
        ("from mine import sigmoid\nf = sigmoid(s)", 2, "mine.sigmoid"),
        ("def o(a):\n def g(b): return b\n return g(a)\nf = o(s) + g(s)", 4, "no function g"),
        ("h = 2*x\ndef g(a):\n h += a\n return h\nf = g(s)", 3, "has no value yet"),
        ("f = np.var(x, ddof=x.shape[0] - 2)", 1, "emitted code would keep"),
        ("k = 1\nf = k*np.sum(M, axis=k)", 2, "emitted code would keep"),
    ],
)
def test_refusals(source, line, words):
    with pytest.raises(GradError) as caught:
        differentiate(source, _point(source))
    assert words in caught.value.message
    assert caught.value.place.line == line


@pytest.mark.parametrize(
    "source",
    [
        "n = not s; h = n > 0.5 or s; f = h*x",
        "m = x > 0; m += True; f = m*x",
        "m = True; m += x > 0; f = (m + False)*x",
        "m = np.ones(3, dtype=bool); f = np.dot(x > 0, m)*x",
    ],
)
def test_truths_stay_truths_and_numbers_numbers(source):
    _agrees(f"import numpy as np\n{source}")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("m = x > 0; np.add.at(m, [0, 0], 1); f = m*x", "only true and false"),
        ("m = torch.sgn(x > 0); m[0] = m[2]*2; f = m*x", "only true and false"),
        ("h = torch.linalg.solve(M @ M.T, M); g = h.contiguous(); h *= s; f = g", "may or may not"),
    ],
)
def test_a_change_in_place_that_would_be_misread_is_refused(source, words):
    with pytest.raises(GradError, match=words):
        differentiate(source, _point(source))


def test_sizes_may_shape_a_draw_and_a_setting_may_be_an_axis():
    source = "k = 1; y = randint(0, M.shape[1], M.shape[0]); sum(M[:, y], axis=k)"
    assert differentiate(source, {"M": POINT["M"]}).status == "pass"


def test_an_index_input_holds_whole_numbers():
    with pytest.raises(GradError, match="would round"):
        differentiate("h = x[y]; z = np.zeros_like(y); z[1] = h[0]", {"x": [1, 2], "y": [0, 1]})


def test_a_name_from_the_users_own_module_is_an_input():
    assert differentiate("from data import a\na*a", {"a": 3}).gradients == {"a": 6}
    assert differentiate("from data import a\na*a").inputs[0].drawn


def test_a_bare_function_is_a_value_where_it_gets_called():
    source = "sigmoid = tanh\ndef layer(a, relu=sin): return relu(a)\nsigmoid(s) + layer(s, cos)"
    assert differentiate(source, {"s": 1}).value == pytest.approx(np.tanh(1) + np.cos(1))


RESIDUAL = "x = randn(3); w = randn(3)\nh = w*x\nf = x + h\nbackward(f)\n"


def _statuses(text):
    return {name: check.status for name, check in check_source(text, Point()).checks.items()}


@pytest.mark.parametrize(
    ("lines", "x", "w"),
    [
        ("dx = df.copy(); dx += df*w; dw = df*x", "pass", "pass"),
        ("dx = df; dx += df*w; dw = df*x", "pass", "fail"),
        ("dw = df*x; dx = dw; dx *= 0; dx += df + df*w", "pass", "fail"),
        ("dw = df*x; dx = df*w; part = dx[:]; part += df", "pass", "pass"),
        ("dw = df*x; dx = df*w; np.add.at(dx, [0, 1, 2], df)", "pass", "pass"),
        ("def add(a):\n a += df\n return a\ndw = df*x; dx = df*w; add(dx)", "pass", "pass"),
        ("dw = df*x; dx = df + df*w; return dw, dx", "pass", "pass"),
    ],
)
def test_backward_lines_share_memory(lines, x, w):
    assert _statuses(RESIDUAL + lines) == {"x": x, "w": w}


def test_a_change_is_recorded_for_every_name_that_it_reaches():
    program = load(RESIDUAL + "dh = df*1\ndx = dh\ndx += w", Point(), with_backward=True)
    assert [(each.line, each.name) for each in program.backward] == [
        (5, "dh"),
        (6, "dx"),
        (7, "dx"),
        (7, "dh"),
    ]


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("dx = 2*x\nreturn dx", "pass"),
        ("dx = 2*x\nreturn f, dx", "pass"),
        ("dx = x\nreturn 2*dx", "pass"),
        ("dx = 2*x\nreturn -dx", "fail"),
        ("dx = 2*x\ndx + 1", "fail"),
        ("dx = 2*x; other = x\nreturn other", "fail"),
        ("return 2*x", "pass"),
    ],
)
def test_a_last_value_counts(lines, status):
    assert _statuses(f"x = 3\nf = x*x\nbackward(f)\n{lines}") == {"x": status}


def test_a_last_value_needs_an_order():
    lines = RESIDUAL + "dx = df; dw = df\nreturn df + df*w, df*x"
    with pytest.raises(GradError, match="whose gradient"):
        _statuses(lines)
    assert _statuses(f"wrt(x, w)\n{lines}") == {"x": "pass", "w": "pass"}
    assert load(lines, Point()).has_backward_lines
    assert not load("x*x", Point()).has_backward_lines
