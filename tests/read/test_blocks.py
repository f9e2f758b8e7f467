"""Branches and loops: each source, and the code emitted for it, gives what Python gives."""

import numpy as np
import pytest

from gradcli import GradError, differentiate
from gradcli.core.point import Point
from gradcli.read.inputs import load


def _point(source, seed=0, rows=4):
    draw = np.random.default_rng(seed).normal
    point = {"x": draw(size=rows), "X": draw(size=(rows, 3)), "W": draw(size=(3, 3))}
    point |= {"b": draw(size=3), "s": draw(), "u": draw()}
    words = set("".join(c if c.isalnum() else " " for c in source).split())
    return {name: value for name, value in point.items() if name in words}


def _python(source, point):
    names = {"np": np, **{name: np.copy(value)[()] for name, value in point.items()}}
    exec(source, names)
    return np.asarray(names["f"])


def _emitted(report):
    names = {}
    exec(report.code, names)
    return names["value_and_grad"]


def _agrees(source, other_rows):
    """Compares the reading with Python, and then the emitted code, at other points."""
    source = "import numpy as np\n" + source + "\nf"
    point = _point(source)
    report = differentiate(source, point)
    assert report.value == pytest.approx(_python(source, point))
    assert report.status == "pass"
    function = _emitted(report)
    for seed, rows in enumerate(other_rows, 1):
        point = _point(source, seed, rows)
        value = _python(source, point)
        upstream = {"dout": np.ones(value.shape)} if value.shape else {}
        found, *gradients = function(**point, **upstream)
        assert found == pytest.approx(value)
        for name, gradient in zip(report.gradients, gradients, strict=True):
            step = 1e-6 * np.random.default_rng(seed).normal(size=np.shape(point[name]))
            ahead, behind = (
                _python(source, point | {name: point[name] + d}) for d in (step, -step)
            )
            slope = np.sum(ahead - behind) / 2e-6
            assert np.sum(gradient * step) / 1e-6 == pytest.approx(slope, rel=1e-5, abs=1e-6)
    return report


BRANCHES = [
    "if s > u:\n    f = s*s\nelif s > 0:\n    f = np.sin(u)\nelse:\n    f = s*u",
    "def g(a):\n    if a < 0: return -a*u\n    a = np.sqrt(a)\n    return a + u\nf = g(s)",
    "h = 2*x\nk = h\nif s > 0:\n    h[0] = s\n    h += 1\nelse:\n    h[1:] *= s\nf = k*h",
    "f = s*s\nif s > 0:\n    for v in x:\n        f = np.sqrt(s*f*v*v)",
    "if s > 0:\n    x[0] = s\nf = x*x",
    "if s > 0:\n    u = u*u\nf = u*s",
    "d = {'a': s}\nif u > 0:\n    d['a'] = s*u\nf = d['a']**2",
    "hs = []\nif u > 0:\n    hs.append(s)\nelse:\n    hs.append(u*s)\nf = hs[0]**2",
    "f = 0\nfor v in x:\n    if v > 1: break\n    if v < -0.5: continue\n    f += v*s\n"
    "else:\n    f = f*2",
    "def g(x):\n    for i in range(4):\n        if x[i] < -0.5: break\n"
    "        if x[i] > 0.5: return x[i]**2\n    return x.sum()\nf = g(x)",
    "def g(a):\n    if a > 9: raise ValueError('large')\n    assert a < 9, f'{a!r}'\n"
    "    return a*a\nf = g(s)",
    "def g(a, kind='sq'):\n    if kind == 'sq':\n        return a*a\n"
    "    with open('a') as b: pass\n    raise KeyError(kind)\nf = g(s)",
    "i, f = 0, s\nwhile i < 3:\n    f = np.sin(f) + i\n    i += 1",
    "def g(a: float, *rest, k: int = 2, **more) -> float:\n    y: float\n"
    "    return a*k + rest[0]*more['c']\nf = g(s, u, c=s)",
    "def g(h):\n    h[0] = s\ny = 2*x\ng(y)\nfirst, *rest = y\nf = first*rest[-1]",
]


@pytest.mark.parametrize("source", BRANCHES)
def test_emitted_code_is_right_on_each_side_of_a_branch(source):
    _agrees(source, [4] * 6)


ROLLED = [
    "f = 0\nfor i in range(len(x)):\n    f += x[i]**2*i",
    "f = 0.0\nfor row in X:\n    f = f + np.tanh(row @ W)",
    "f = 0.0\nfor row in X:\n    f += np.tanh(row @ W)",
    "h, hs = b, []\nfor t in range(X.shape[0]):\n    h = np.tanh(X[t] + h @ W)\n    hs.append(h)\n"
    "f = np.stack(hs, axis=1)",
    "hs = [b]\nfor row in X:\n    hs.append(np.sin(hs[-1] @ W + row))\nf = np.array(hs) + len(hs)",
    "hs = []\nfor row in X:\n    hs.append(row @ W + b)\nf = sum(hs) + hs[-1]*2 + hs[0]",
    "hs = []\nfor row in X:\n    hs.append((row*b)[:2])\nf = 0\nfor h in hs:\n    f += h @ h",
    "f = s\nfor i, (v, row) in enumerate(zip(x, X), 1):\n    f = np.sin(f*v) + row[0]/i",
    "f = s\nfor v in reversed(x):\n    f = np.sin(f) + v",
    "f = s\nfor i in reversed(range(0, len(x), 2)):\n    f = np.sin(f) + x[i]",
    "f = np.zeros((len(X), 2))\nfor i in range(len(X)):\n    for j in range(X.shape[1] - 1):\n"
    "        f[i, j] = np.sum(X[i, j:j + 2]*b[:2])",
    "f = 0\nfor i in range(len(x)):\n    for j in range(len(x)):\n        if i == j:\n"
    "            continue\n        f += 1/np.sqrt((x[i] - x[j])**2 + 1)",
    "f = 0\nfor v in x:\n    if v > 0:\n        f += np.sqrt(v)\n    else:\n        f -= v*s",
    "p, q = s, u\nfor _ in x:\n    p, q = q, np.sin(p)\nf = p + 2*q + x[0]",
    "for row in X:\n    y = np.sin(row*b)\nf = y",
    "def step(state, v):\n    h, c = state\n    return np.tanh(h + c*v), c + h\n"
    "state = (b, 2*b)\nfor v in x:\n    state = step(state, v)\nf = state[0]",
    "h, caches = b, []\nfor v in x:\n    h = np.sin(h*v)\n    caches.append((h, v))\nf = h",
    "t = 0.0\nfor v in x:\n    t += 0.3\nif t > 1:\n    s = s*s\nf = s*x[0]",
    "d = {'h': b}\nfor v in x:\n    d['h'] = np.sin(d['h']*v)\nf = d['h']",
    "h = 1*b\nk = h\nfor row in X:\n    h += np.sin(h*row)\nf = k*h",
]


@pytest.mark.parametrize("source", ROLLED)
def test_a_loop_of_like_rounds_is_right_for_any_number_of_them(source):
    assert "for " in _agrees(source, [1, 2, 7]).code


WRITTEN_OUT = [
    "f = 0\nfor i in range(len(x)):\n    f += np.sum(x[:i + 1])**2",
    "f = 0\nfor i in range(len(x)):\n    f += np.sum(x[i:i + 2])**2",
    "f = 0\nfor i in range(len(x)):\n    for j in range(i):\n        f += x[i]*x[j]",
    "k, f = 0, 0\nfor v in x:\n    f += v*x[k]\n    k += 1",
    "hs = {-1: b}\nfor t in range(len(X)):\n    hs[t] = np.sin(hs[t - 1] + X[t])\n"
    "f = hs[len(X) - 1]",
    "h, hs = 1*b, []\nfor row in X:\n    h += row\n    hs.append(h)\nf = np.array(hs)",
    "hs = []\nfor v in x:\n    hs.insert(0, v*v)\nf = np.array(hs)",
    "hs = []\nfor v in x:\n    hs.append(v*len(hs))\nf = np.array(hs)",
    "hs = []\nks = hs\nfor v in x:\n    hs.append(v*v)\nf = np.array(ks)",
    "hs = []\nfor v in x:\n    hs.append(v*v)\nhs.append(s)\nf = np.array(hs + hs)",
    "hs = []\nfor v in x:\n    hs.append(v*v)\nf = np.array(hs.copy()*2)",
    "hs = []\nfor v in x:\n    hs.append(v*v)\nf = hs[0] if isinstance(hs, list) else s",
    "hs = [b]\nfor row in X:\n    hs.append(row*b)\nb += 1\nf = np.array(hs)",
    "f = 0.0\nfor row in X:\n    f = row + np.sum(f + 1)",
    "h = b\nfor row in X:\n    h += row\n    h = h*2\nf = h + b",
    "h = 1*b\nlast, f = b, 0\nfor row in X:\n    h += row\n    f += last @ row\n    last = h",
    "h = b\nfor row in X:\n    h = np.concatenate([h, row*h[0]])\nf = h @ h",
    "f = 0\nfor i in range(len(x)):\n    if i + 1 < len(x):\n        f += x[i]*x[i + 1]",
    "for i in range(len(x)):\n    s = s*x[i]\nf = s*i",
]


@pytest.mark.parametrize("source", WRITTEN_OUT)
def test_a_loop_of_unlike_rounds_is_written_out_and_refuses_other_sizes(source):
    function = _emitted(report := _agrees(source, [4]))
    point = _point(source, rows=5)
    upstream = {"dout": np.ones(np.shape(_python(source, point)))} if np.shape(report.value) else {}
    with pytest.raises(ValueError, match=r"written for|must have"):
        function(**point, **upstream)


def test_layers_that_are_written_out_bear_their_numbers():
    source = "A = b\nfor l, V in enumerate([W, W[:2]], 1):\n    Z = V @ A\n    A = tanh(Z)\nsum(A)"
    names = {node.name for node in load(source, Point(_point(source))).nodes}
    assert {"Z1", "A1", "Z2", "A2"} <= names


def test_a_function_with_a_cache_has_its_first_result_as_the_output():
    source = "@jax.jit\ndef forward(s):\n    out = s*s\n    return out, (s, None)"
    assert differentiate(source, {"s": 3}).value == 9


def test_a_whole_input_is_a_setting_where_it_counts_rounds_or_decides_a_shape():
    source = "i = 0\nwhile i < n:\n    i += 1\n    if k > 0:\n        x = x[k:]\nsum(x)"
    assert differentiate(source, {"x": [1, 2, 4, 8], "n": 2, "k": 1}).value == 12


def test_indentation_means_nothing_in_a_source_without_blocks():
    assert differentiate("  def g(a):\nb = a*a\n      return b\n   g(s)", {"s": 3}).value == 9


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("while s > 1e-3:\n    s = s/2\nf = s", 1, "depends on the data"),
        ("while True:\n    s = s/2\n    if s < 0.1: break\nf = s", 1, "depends on the data"),
        ("for i in range(10**9):\n    s = sin(s)", 1, "over the limit"),
        ("for i in range(999):\n  for j in range(999):\n    s = sin(s)", 1, "over the limit"),
        ("for i in range(5000):\n    s = sinn(s)", 2, "sinn"),
        ("for i in range(5):\n    s = s + x[i]", 2, "4"),
        ("if s > 0:\n    y = s\nf = y", 3, "no value on one of the paths"),
        ("if x > 0:\n    x = -x", 1, "where"),
        ("assert len(x) == 3\nf = x", 1, "assertion"),
        ("if s < 9:\n    raise ValueError('small')\nf = s", 2, "raises ValueError"),
        ("if s > 0:\n    y = s\n  y = 2\nf = y", 3, "indentation"),
        ("if s > 0\n    y = s", 1, "colon"),
        ("y = s\nelse:\n    y = 2", 2, "follows no `if`"),
        ("for v in x:\n    s, u = u*v, s", 1, "which is the output"),
        ("break\nf = s", 1, "outside any loop"),
        ("@twice\ndef g(s): return s", 1, "decorator"),
    ],
)
def test_a_refusal_names_the_cause_and_the_line(source, line, words):
    with pytest.raises(GradError, match=words) as error:
        differentiate(source, _point(source))
    assert error.value.place.line == line
