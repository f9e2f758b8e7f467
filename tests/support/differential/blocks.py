"""Loops, branches and containers: whole templates, and loops put together from random parts.

The fields are those of `statements`. `seq` has a row for each step, and `u` an entry.
"""

from textwrap import indent

from support.differential.statements import write_template

TEMPLATES = [
    # branches, by data and by settings
    "if {scalar} > 0.5:\n    {new} = {array} * 2\nelse:\n    {new} = {like} - 1",
    "{new} = {array} * 1\nif {scalar} > 1:\n    {new} {op}= {like}\nelif {scalar2} < 0.5:\n"
    "    {new}[{key}] = {operand}",
    "{new} = {view}\nif {array}.sum() > 0:\n    {new} {op}= {operand}",
    "{new} = {array}\nif {scalar} > 0.5:\n    {new} = {like}\n{new} {op}= 2",
    "if {array}.ndim == 1:\n    {new} = {formula}\nelif len({array}) > 2:\n    {new} = {formula2}\n"
    "else:\n    {new} = {formula3}",
    "{name} = 'b'\nif {name} == 'a':\n    raise ValueError({name})\nelif {name} in ('b', 'c'):\n"
    "    {new} = {formula}",
    "if {scalar} > 0.5 {connective} not {scalar2} > 1:\n    {new} = a\nelse:\n    {new} = b * b",
    "if a > 0.5:\n    {new} = (a - 0.5) ** 0.5\nelse:\n    {new} = (0.5 - a) ** 1.5",
    "assert {array}.shape == {like}.shape, 'shapes'\n{new} = {array} {op} {like}",
    # early returns
    "def {name}(s):\n    if s < 0.5:\n        return s * s\n    s = s + 1\n    if s > 2.5:\n"
    "        return -s\n    return s * b\n{new} = {name}({scalar})",
    "def {name}(s, t=None):\n    if t is None:\n        return s\n    return s {op} t\n"
    "{new} = {name}({any}) + {name}({any}, {scalar})",
    "def {name}(s):\n    if s.sum() > 0:\n        return 1.0\n    s *= 2\n    return 2.0\n"
    "{new} = {name}({array})",
    "def {name}(s):\n    for e in s:\n        if e > 0.5:\n            return e * 2\n"
    "    return s.sum()\n{new} = {name}(u)",
    "def {name}(s, n):\n    if n == 0:\n        return s\n    return {name}(s * a + 1, n - 1)\n"
    "{new} = {name}({any}, 3)",
    # loops whose rounds share memory, or names
    "{new} = {array} * 1\nfor e in {new}:\n    e {op}= {operand}",
    "{new} = u * 1\nfor i, e in enumerate({new}[:-1]):\n    {new}[i + 1] += e * a",
    "{name}, {name2} = [], v * 1\nfor e in seq:\n    {name2} += e\n    {name}.append({name2})\n"
    "{new} = {xp}.stack({name})",
    "{new}, {new2} = a, b\nfor _ in range(len(u)):\n    {new}, {new2} = {new2}, {new} - {new2} / 2",
    "{new} = {any}\nfor _ in range(0):\n    {new} = {new} * 2",
    "for i, {new} in enumerate(seq):\n    {new2} = {new} * i\n{new3} = i * a",
    "{new} = {xp}.zeros((len(u), len(u)))\nfor i in range(len(u)):\n    for j in range(i + 1):\n"
    "        {new}[i, j] = u[i] * u[j] + {new}[i - 1, j]",
    "{new} = {xp}.zeros((len(u) - 1, 2))\nfor i in range(len(u) - 1):\n    for j in range(2):\n"
    "        {new}[i, j] = (seq[i:i + 2, j:j + 2] * x[:, 1:]).sum()",
    "{new} = a\nfor e in u:\n    if e > 1:\n        break\n    {new} = {new} * e\nelse:\n"
    "    {new} = -{new}",
    "{new}, n = {any}, 1\nwhile n < len(u):\n    {new} = {new} * a + n\n    n *= 2",
    # comprehensions
    "{new} = {xp}.stack([e {op} {scalar} for e in {array}])",
    "{new} = sum(e * i for i, e in enumerate({array}))",
    "{new} = sum([e * d for e in u for d in v])",
    "{new} = sum(e for e in u if e > 0) * a",
    "{new} = {xp}.stack([seq[i] * u[-i] for i in range(len(u)) if i % 2 == 0])",
    "{new} = {xp}.stack([{xp}.stack([e @ d for e in seq]) for d in x])",
    "e = {any}\n{name} = [e * 2 for e in v]\n{new} = e * {name}[1]",
    "{name} = [lambda s: s * i for i in range(3)]\n{new} = {name}[0]({any})",
    "{new} = max(e * a for e in u)",
    # lists and dicts
    "{name} = [{any}]\nfor e in u:\n    {name}.append({name}[-1] * a + e)\n{new} = {name}[-2]",
    "{name} = [a, b]\n{name}.extend([{scalar}, 2])\n{new} = {name}.pop() * {name}.pop(0)",
    "{name} = {{'W1': {array}, 'W2': {like}}}\n{name}['W' + str(1)] {op}= {operand}\n"
    "{new} = {name}[f'W{{1 + 1}}'] * 1",
    "{name} = {{-1: v}}\nfor t in range(len(seq)):\n    {name}[t] = {name}[t - 1] * a + seq[t]\n"
    "{new} = {name}[len(seq) - 1] + {name}[0]",
    "{name} = {{k: e * 2 for k, e in zip('pq', [{any}, {scalar}])}}\n{new} = 1\n"
    "for k, e in {name}.items():\n    {new} = {new} * e + len(k)",
    "{name} = dict(s={any})\n{name2} = {name}\n{name3} = {name}.copy()\n{name2}['s'] = {scalar}\n"
    "{new} = {name}['s'] - {name3}['s'] * {name}.get('t', 2)",
    "def {name}(s, t): return s {op} t\n{new} = {name}(**{{'t': {any}, 's': {scalar}}})",
]

# Each gives the round's number `i`, a vector `row` and a number `e`.
_INDEXED = "\n    row, e = seq[i], u[i]"
_HEADS = [
    *["for i in range(len(seq)):" + _INDEXED] * 3,
    "for i in range(1, seq.shape[0]):\n    row, e = seq[i] - seq[i - 1], u[-i]",
    "for i in reversed(range(len(u))):" + _INDEXED,
    "for i in range(len(u) - 1, 0, -1):" + _INDEXED,
    "for i in range(0, len(u), 2):" + _INDEXED,
    "for i in range(9):\n    row, e = w, b",
    "for i in range(8):\n    row, e = x[i % 2], v[i // 3]",
    "for i in range(len(u) - 1):\n    row, e = seq[i:i + 2].sum(0), u[:i + 1].sum()",
    "for i, row in enumerate(seq):\n    e = row[0]",
    "for i, (row, e) in enumerate(zip(seq, u)):",
    "for i, (row, e) in enumerate(zip(seq[1:], u)):",
]
# A loop carries a vector `new`, a number `new2`, an array `new3` to fill and a list `name`.
_START = [
    ["{new} = v", "{new} = v * a", "{new} = {xp}.zeros(3)"],
    ["{new2} = 0", "{new2} = 1.0", "{new2} = a * 1", "{new2} = {scalar} * 1"],
    ["{new3} = {xp}.zeros((len(u) + 9, 3))", "{new3} = {xp}.ones((len(u) + 9, 3)) * b"],
    ["{name} = [w]"],
]
_STEPS = [
    "{new} = {xp}.tanh(M @ {new} + row)",
    "{new} = {new} * a + row * e",
    "{new} = row * {new2}",
    "{new} += {xp}.sin({new}) * e",
    "{new} = {new} / (i + 1)",
    "{new}[i % 3] = e",
    "{new} = {xp}.tanh({new3}[i - 1] + row)",
    "{new} = {xp}.cos({name}[-1]) * row",
    "{new2} += ({new} * row).sum()",
    "{new2} = {new2} * e + a**i",
    "{new2} = {xp}.sin({new}[0] + {new2})",
    "{new2} += 1",
    "{new3}[i] = {new}",
    "{new3}[i + 1] = {new3}[i] * a + row",
    "{new3}[i, 1:] += row[:2] * {new2}",
    "{new3}[i:i + 2] *= e",
    "{new3}[0] = {new} * row",
    "row = row * {new}",
    "e = e * b",
]
_APPENDS = ["{name}.append({new})", "{name}.append({new} * row)"]
_CONDITIONS = ["e > 0", "{new}[0] < row[1]", "{new2} > 0.3", "i == 0", "i % 2", "i < 3", "a > 0.5"]
_INNER_HEADS = ["for j in range(3):", "for j in range(len(u)):", "for j in range(i):"]
_INNER_STEPS = ["e = e * a + j", "{new2} += u[j] * e", "{new3}[j] += row * a", "row = row + seq[j]"]


def _steps(rng, depth):
    return "\n".join(_step(rng, depth) for _ in range(rng.randint(1, 4 - depth)))


def _step(rng, depth):
    def inner():
        return indent(_steps(rng, depth + 1), "    ")

    chance = rng.random()
    if depth == 2 or chance < 0.7:
        return rng.choice(_STEPS + _APPENDS * 2)
    condition, other = rng.sample(_CONDITIONS, 2)
    if chance < 0.76:
        return f"if {condition}:\n{inner()}"
    if chance < 0.82:
        return f"if {condition}:\n{inner()}\nelif {other}:\n{inner()}\nelse:\n{inner()}"
    if chance < 0.88:
        return f"if {condition}:\n    continue"
    return f"{rng.choice(_INNER_HEADS)}\n    {rng.choice(_INNER_STEPS)}\n{inner()}"


def _loop(rng):
    body = indent(_steps(rng, 0), "    ")
    end = rng.choice(["{xp}.stack({name})", "sum({name})", "{name}[-1]"])
    return "\n".join([*map(rng.choice, _START), rng.choice(_HEADS), body, "{new4} = " + end])


def write_block(writer):
    """Try one block; whether the library took it."""
    rng = writer.rng
    return write_template(writer, _loop(rng) if rng.random() < 0.5 else rng.choice(TEMPLATES))
