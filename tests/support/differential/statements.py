"""Python's statements, as templates.

A field keeps its value within a template, and a digit tells two of a kind apart. `{new}` is a new
name for a result, `{name}` any other new name, and the rest are in FIELDS.
"""

import re
from string import Formatter

# fmt: off
_KEYS = [
    "0", "-1", "1", "1:", ":2", "::-1", "::2", "...", ":", "None", "0, 1", ":, 0", ":, 1:",
    "..., -1", "1, :", ":, None", "[0, 1]", "[1, 1, 0]", "[0, 0]", "(0, 1)", "[0, 1], [2, 0]",
    "labels", ":, labels", "[True, False]", "[True, False, True]", ":, [False, True, True]",
    "[[0], [1]]", "0b1", "-2:", "True", "[0, 1], 1:",
]
_NUMBERS = ["2", "3", "0.5", "-1.5", "1", "0", "1e-1", "0b11", "0x2", "1_0", "True", "2.", "-2"]
_VIEWS = [
    "{array}", "{array}.T", "{array}[{key}]", "{array}[{key}]", "{array}.reshape(-1)",
    "{array}.ravel()", "{array}.flatten()", "{array}.T.reshape(-1)", "{array}.squeeze()",
    "{array}.copy()", "{array}.clone()", "{array}.swapaxes(0, -1)", "{array}[{key}][{key2}]",
    "{xp}.asarray({array})", "{xp}.array({array})", "+{array}", "{array} * 1", "{array} + 0",
    "{xp}.reshape({array}, (1, -1))", "{array}.astype(float)", "{array}.view(-1)",
    "{array}.contiguous()", "{array}.double()", "{xp}.diag({array})", "{array}.T.T",
    "{xp}.einsum('ij->ji', {array})", "{array}.sum(0)", "{xp}.transpose({array})",
]
_FORMULAS = [
    "{array} {op} {like}", "{any} {op} {number}", "{number} {op} {any}", "{array} {op} {scalar}",
    "{xp}.tanh({array})", "-{any}**2", "2**-{any}", "{array} @ {array2}", "{array}.sum()",
    "{array}[{key}] * 2", "{array} {compare} {like}", "({array} > 0) {op} ({like} < 0.5)",
    "({array} > 0) {logic} ({like} < 0.5)", "~({array} > 0)", "({array} > 0) {op} {like}",
    "{xp}.where({array} > 0, {like}, {number})", "abs({any})", "len({array}) * {any}",
    "{array} / {array}.shape[-1]", "{array}[{array} > 0].sum()", "({array} > 0).sum()",
    "{array}.shape[0] // 2 + {any}", "-{array}.shape[-1] % 2 + {any}",
    "{xp}.arange(3) {op} {number}",
    "{scalar} {connective} {scalar2}", "{number} {connective} {scalar}", "not {scalar}",
    "{scalar} > 0.5 {connective} {scalar2}", "{scalar} {compare} {scalar2} {compare2} 1",
    "{any} if {scalar} > 0.5 else -{any}", "({scalar} > 0.5) + ({scalar2} > 0.5)",
    "max({scalar}, {scalar2})", "sum([{scalar}, {scalar2}])",
    "{array}.sum({array}.ndim - 1)", "{array} * 2", "{xp}.zeros_like({array})",
    "{xp}.ones((2, 3))", "{xp}.arange(3)", "{xp}.eye(3)", "{xp}.zeros(3)",
]
# fmt: on

TEMPLATES = [
    # names
    *["{new} = {formula}"] * 6,
    "{new} = {new2} = {formula}",
    "{new}, {new2} = {formula}, {formula2}",
    "{new}, {new2} = {array}",
    "[{new}, ({new2}, {new3})] = {any}, ({any2}, {formula})",
    "{new}, *{name} = {any}, {any2}, {any3}\n{new2} = {name}[-1]",
    "{array}, {like} = {like}, {array}",
    "{array} = {formula}",
    "{new}: float = {formula}",
    "{new}, {new2} = {array}.shape",
    "{new} = {number}\n{new} {op}= {any}",
    # arrays that share memory
    *["{new} = {view}"] * 3,
    *["{new} = {view}\n{new} {op}= {operand}"] * 3,
    *["{new} = {view}\n{array} {op}= {operand}"] * 3,
    *["{new} = {view}\n{new}[{key3}] = {operand}"] * 2,
    "{new} = {view}\n{array}[{key3}] {op}= {operand}",
    "{new} = {formula}\n{new2} = {formula}\n{new} {op}= {operand}",
    "{any} {op}= {operand}",
    "{array} {op}= {like}",
    "{array} **= 2",
    "{array} @= M",
    "{array} += {array}.T",
    "{array}[{key}] = {operand}",
    "{array}[{key}] {op}= {operand}",
    "{array}[{key}] = {like}[{key}]",
    "{array}[1:] {op}= {array}[:-1]",
    "{array}[{key}][{key2}] = {operand}",
    "{array}.T[{key}] = {operand}",
    "{array}[0], {array}[1] = {array}[1], {array}[0]",
    "{array}[0] = {new} = {scalar}",
    "{new} = {array}[0] = {like}[1] * 2\n{new} += 1",
    "{xp}.add.at({array}, [0, 0, 1], {operand})",
    "{new} = {array}.at[{key}].set({operand})",
    # masks
    "{array}[{like} > 0] = {operand}",
    "{array}[{like} > 0] {op}= {operand}",
    "{array}[{array} < 0] = {like}[{array} < 0]",
    "{new} = {array} > 0\n{new} {logic}= {like} < 0.5",
    "{new} = {array} > 0\n{new}[0] = {operand}",
    "{new} = {array} > 0\n{new} += {like} > 0",
    "{new} = {array} > 0\n{array} -= 1\n{array}[{new}] = {number}",
    "{name} = [True, False, True]\n{new} = {array}[..., {name}]",
    # whole numbers
    "{new} = {xp}.arange(3)\n{new}[0] = {operand}",
    "{new} = {maker}([1, 2, 3])\n{new}[1] = {operand}",
    "{new} = {maker}([1., 2, 3])\n{new}[1] {op}= {operand}",
    "{new} = {maker}([0.5, 1.5, -2.5], dtype={dtype}) * {scalar}",
    "{new} = {xp}.zeros(3, dtype={dtype})\n{new}[1] = {operand}",
    "{new} = {xp}.zeros_like({xp}.arange(3))\n{new}[1] = {operand}",
    "{new} = w[labels]\n{new2} = {xp}.zeros_like(labels)\n{new2}[1] = {operand}",
    # lists
    "{new} = {xp}.stack([{array}, {like}] * 2)",
    "{new} = {xp}.stack(2 * [{array}] + [{like}])",
    "{new} = {maker}([{scalar}, {number}] * 2)",
    "{name} = [1, 2]\n{new} = {maker}({name} * 2) * {scalar}",
    "{name} = [1., 2.]\n{new} = {maker}({name} + {name}) * {scalar}",
    "{name} = [{array}, {like}]\n{name}[0] {op}= {operand}\n{new} = {name}[0]",
    "{name} = [{array}, {like}]\n{name}[1] = {formula}\n{new} = {name}[-1]",
    "{name} = [{array}] * 2\n{array} += 1\n{new} = {name}[1]",
    "{name} = [{any}]\n{name2} = {name}\n{name} += [{any2}]\n{new} = {name2}[-1]",
    "{name} = ({any},)\n{name2} = {name}\n{name} += ({any2},)\n{new} = {name2}[-1]",
    "{name} = [1., 2.]\n{name2} = {name}\n{name2}[0] = {scalar}\n{new} = {name}[0]",
    "{name} = [1., 2.]\n{name2} = {name}[:]\n{name2}[0] = {scalar}\n{new} = {name}[0]",
    "{name} = [{any}]\n{name}.append({any2})\n{new} = {name}[1] * len({name})",
    "{new} = {array}.reshape({array}.shape + (1,))",
    "{new} = ([{scalar}, 1] == [{scalar}, 2]) * {any}",
    # helpers
    "def {name}(s, t={any}): return s {op} t\n{any} = {formula}\n{new} = {name}({scalar})",
    "def {name}(s, t={array}): return s * t\n{array} += 1\n{new} = {name}({scalar})",
    "def {name}(s): return s {op} {any}\n{any} = {formula}\n{new} = {name}({scalar})",
    "{name} = lambda s, t=2: s {op} t\n{new} = {name}(t={any}, s={scalar})",
    "def {name}(s):\n    s {op}= {operand}\n    return s\n{new} = {name}({view})",
    "def {name}(s):\n    s = s {op} 2\n    s += 1\n    return s\n{new} = {name}({any})",
    "def {name}(s):\n    s[0] = {operand}\n    return 1\n{new} = {array} * {name}({array})",
    "def {name}(s):\n    {array}[0] = s\n    return s\n{new} = {name}({scalar})",
    "def {name}(s):\n    {any} = s * 2\n    return {any}\n{new} = {name}({scalar}) + {any}",
    "def {name}(s): return s, s * 2\n{new}, {new2} = {name}({any})\n{new} += 1",
    "def {name}(s, t={xp}.zeros(3)):\n    t += s\n    return t * 1\n{new} = {name}(a) + {name}(b)",
    "def {name}(s): return s + 1\ndef {name2}(t):\n    def {name}(s): return s * t\n"
    "    return {name}(t)\n{new} = {name2}({any}) + {name}({scalar})",
    "def {name}(s):\n    def {name2}(t): return s * t\n    s = s + 1\n    return {name2}(2)\n"
    "{new} = {name}({any})",
    "def {name}(s):\n    def {name2}(t): return s {op} t\n    return {name2}\n"
    "{name3} = {name}({any})\n{new} = {name3}({scalar})",
    "def {name}(s): return s + 1\ndef {name2}(s): return {name}(s) * 2\n"
    "def {name}(s): return s - 1\n{new} = {name2}({any})",
    "def {name}(g, s): return g(s) * 2\n{new} = {name}({xp}.sin, {array})",
    "{name} = {xp}.cos\n{new} = {name}({array})",
    "def {name}(exp, e): return exp * e\n{new} = {name}(*[{any}, {scalar}])",
]

FIELDS = {
    "new": lambda writer, _: writer.fresh(),
    "name": lambda writer, _: writer.fresh("g"),
    "xp": lambda writer, _: writer.xp,
    "maker": lambda w, _: f"{w.xp}.{'tensor' if w.dialect.module == 'torch' else 'array'}",
    "dtype": lambda w, _: w.rng.choice(["int", "float", "bool", f"{w.xp}.int64"]),
    "any": lambda writer, _: writer.pick(),
    "array": lambda writer, _: writer.pick(bool),
    "scalar": lambda writer, _: writer.pick(lambda shape: not shape),
    "like": lambda w, field: w.pick(lambda shape: shape == w.shape(field("array"))),
    "operand": lambda writer, field: field(writer.rng.choice(["scalar", "number"])),
    "view": lambda writer, field: _fill(writer.rng.choice(_VIEWS), field),
    "formula": lambda writer, field: _fill(writer.rng.choice(_FORMULAS), field),
    "key": lambda writer, _: writer.rng.choice(_KEYS),
    "number": lambda writer, _: writer.rng.choice(_NUMBERS),
    "op": lambda writer, _: writer.rng.choice("++--**/"),
    "compare": lambda writer, _: writer.rng.choice(["<", "<=", ">", ">=", "==", "!="]),
    "logic": lambda writer, _: writer.rng.choice("&|"),
    "connective": lambda writer, _: writer.rng.choice(["and", "or"]),
}


def _fill(template, field):
    names = [name for _, name, _, _ in Formatter().parse(template) if name]
    return template.format(**{name: field(name) for name in names})


def write_statement(writer):
    return write_template(writer, writer.rng.choice(TEMPLATES))


def write_template(writer, template):
    """Try one template; whether the library took it."""
    chosen = {}

    def field(name):
        if name not in chosen:
            chosen[name] = FIELDS[re.sub(r"\d", "", name)](writer, field)
        return chosen[name]

    text = _fill(template, field)
    changed = ("new", "array", "any", "like")
    return writer.add(text, [value for name, value in chosen.items() if name.startswith(changed)])
