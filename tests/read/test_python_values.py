"""Lists, dicts, strings, comprehensions and builtins give what Python gives, or a clear refusal."""

import re

import numpy as np
import pytest

from gradcli import GradError, differentiate

POINT = {
    "x": np.array([0.5, -1.25, 2.0, 0.75, 1.5]),
    "M": np.array([[0.3, -0.7, 1.1], [1.9, 0.4, -0.6]]),
    "s": 1.5,
    "t": 0.25,
}


def _point(source):
    words = set(re.findall(r"(?<![%\"'])\b\w+", source))
    return {name: np.copy(value)[()] for name, value in POINT.items() if name in words}


AS_IN_PYTHON = [
    "hs = []; hs.append(x); hs.extend([2*x, x*x]); hs.insert(0, -x); g = hs.pop(); f = g*hs[0]",
    "hs = [0.0]; hs.append(s); hs.reverse(); f = np.array(hs)",
    "a = [x]; b = a; c = a.copy(); b.append(x*x); f = a[-1]*len(c)",
    "p = {'W' + str(1): M, f'b{1 + 1}': s}; f = p['W%d' % 1]*p['b{}'.format(2)]",
    "p = dict(a=s, b=t); p.update({'a': s*s}, c=x); f = p['a']*p.get('c')*p.get('d', 2)",
    "p = {'a': s, 'b': t}; q = {**p, 'b': x}; f = q.pop('b')*q.pop('z', t)*len(q)",
    "p = {'b': s, 'a': t}; f = np.array([v*len(k) for k, v in sorted(p.items())])",
    "p = {'W1': M, 'b1': s}; f = sum(np.sum(v**2) for k, v in p.items() if k.startswith('W'))",
    "p = {i: s**i for i in range(3)}; f = sum(k*p[k] for k in p) + sum(p.values())",
    "p = dict(zip('ab', (s, t))); f = p['a'] if 'b' in p and 'c' not in p else t",
    "p = {(0, 1): s}; l = 1; f = p[0, l]*{f'{l:02d}': t}['01']",
    "o = {'axis': 1, 'keepdims': True}; f = np.sum(M, **o)",
    "def g(a, b=1):\n return a/b\nf = g(**{'b': s, 'a': t})",
    "mode = 'train'; f = s if mode == 'train' else t",
    "mode = 'b'; mask = None; f = (s if mode in ('a', 'b') else t)*(t if mask is None else mask)",
    "f = s*t if x is not None else s",
    "f = np.array([[M[i, j]*i for i in range(2)] for j in range(M.shape[1]) if j != 1])",
    "f = sum(x[i]*x[j] for i in range(len(x)) for j in range(i) if (i + j) % 2)",
    "f = sum(row*i for i, row in enumerate(M, 1))",
    "f = sum([a*b for a, b in zip(M, reversed(M))])",
    "f = sum((v for v in []), s) + sum(v > 0 for v in x)",
    "f = np.stack([a - b for a, b in zip(x[1:], x)])",
    "i = s; g = [i*t for i in range(3)]; f = i*g[2]",
    "k = 2; f = sum(x[i] for i in range(4) if i != k)",
    "f = max(v*s for v in x) + min([v for v in x])",
    "f = np.stack(list(map(np.tanh, M))) + sum(map(lambda a, b: a*b, x, x))",
    "f = s if all(n > 1 for n in M.shape) and not any([False, len(x) > 9]) else t",
    "f = x[tuple([1])]*len(list(range(0))) + x[list(range(1, 3))]",
    "f = s if isinstance(x, np.ndarray) and not isinstance(s, (list, tuple)) else t",
    "f = s if M.ndim == 2 and M.shape == (2, 3) and M.shape != x.shape else t",
    "w = 3; stride = 2; n = int((len(x) - w)/stride) + 1; f = x[:n]",
    "n = int(1 + (len(x) - 2)/2); f = np.stack([x[2*i:2*i + 2] for i in range(n)])",
    "f = x[:int(0.7*len(x))]*int(-len(x)/2)/float(len(x))",
    "f = x[:int(np.sqrt(len(x)))]*x[min(len(x), 3)]",
    "n_head = 3; f = sum(M[:, h*(3//n_head)]*h for h in range(n_head))",
    "p = {'W1': s, 'b1': t}; L = len(p)//2; f = p['W' + str(L)]*p[f'b{L}']",
    "ws = [s, t]; f = ws[len(x)] if len(x) < 2 else ws[1]",
    "f = s if 2 in range(len(x)) and 7 not in [1, 2] else t",
    "f = M[range(2), [2, 0]]",
    "first, *rest = [r*r for r in (x, 2*x, 3*x)]; f = first*sum(rest)",
    "import math; f = x[:math.ceil(len(x)/2)]*math.prod(M.shape)/math.factorial(3)",
    "q, r = divmod(len(x), 2); f = x[slice(r, round(0.9*q) + 2)]",
    "f = sum(s*t for _ in range(int(s/t + 0.5)))",
    "from functools import reduce; f = reduce(lambda h, w: np.tanh(h*w), [s, t], x)",
    "k = 'b'; f = x[['a', 'b'].index(k)] if k in {'b', 'c'} else s",
    "columns = list(zip(*[(x, 1), (2*x, 2)])); f = sum(columns[0])*columns[1][1]",
    "f = sum([x, np.sin(x)])*np.array([s]*len(x))",
    "acts = {'a': np.tanh, 'b': lambda z: z*s}; f = -2*acts['a'](x)**2 + acts['b'](x).sum()",
    "def scale(a):\n return lambda z: a*z\nf = 1/scale(s)(x)**2",
    "fs = [lambda z, i=i: z**i for i in range(3)]; f = sum(g(s) for g in fs) + fs[2](t)",
    "f = (lambda a, b=2: a*b)(s)",
    "a, b = (v*v for v in (s, t)); f = a/b",
]


@pytest.mark.parametrize("source", AS_IN_PYTHON)
def test_gives_what_python_gives(source):
    names = {"np": np, **_point(source)}
    exec(source, names)
    report = differentiate(source, _point(source))
    assert report.value == pytest.approx(np.asarray(names["f"]), rel=1e-12)
    assert report.status == "pass"


REFUSED = {
    "f = {'a': s}['b']": "no key 'b'; its keys are 'a'",
    "f = {'a': s}*2": "this is a dict",
    "f = {'W1': s}['W' + 1]": "write str",
    "f = s if mode == 'train' else t": "--at mode=train",
    "f = sum(v for v in x if v > 0)": "not on data",
    "z = zip(x, x); f = sum(a for a, b in z) + sum(b for a, b in z)": "only once",
    "w = s; g = (w*v for v in x); w = t; f = sum(g)": "use a list",
    "f = sum(v for v in s)": "a scalar has no entries",
    "f = sum(s for i in range(10**9))": "over the limit",
    "f = [].pop()*s": "empty",
    "a = [s]; a.append(s, t); f = a[0]": "does not fit append",
    "f = {'{0.real}'.format(1): s}": "a field holds only",
    "f = s if isinstance(s, float) else t": "not known here",
    "h = 2*M; row = h[np.argmax(M[:, 0])]; row += s; f = h": "may or may not",
    "f = foo(x)": "there is no function foo$",
    "u = 2*s; f = u(s, t)": r"write u\*\(\.\.\.\)",
}


@pytest.mark.parametrize(("source", "message"), REFUSED.items())
def test_refuses_with_the_cause(source, message):
    with pytest.raises(GradError) as raised:
        differentiate(source, _point(source))
    assert re.search(message, raised.value.message)


def test_emitted_code_insists_on_the_size_that_it_was_written_out_for():
    report = differentiate("f = sum(v**k for k, v in enumerate(x))", {"x": POINT["x"]})
    module = {}
    exec(report.code, module)
    assert module["value_and_grad"](POINT["x"])[0] == pytest.approx(report.value)
    with pytest.raises(ValueError, match="written for"):
        module["value_and_grad"](np.ones(6))


def test_pythons_words_stay_variables():
    assert differentiate("lambda*x + is", {"lambda": 2.0, "x": 3.0, "is": 1.0}).value == 7
