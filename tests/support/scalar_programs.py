"""Seeded random scalar expressions, each as text and as a tree that gradcli never sees."""

import mpmath
import sympy

import gradcli
from support.planting import plant_gradients

NAMES = ("x", "y", "z")
ANGLES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
EDGES = (0.0, 0.0, 1.0, 1.0, -1.0, 2.0, 0.5, -2.0, 40.0, -40.0, 800.0, -800.0, 1 - 2**-30)


def _sigmoid(m, a):
    return 1 / (1 + m.exp(-a))


# Each formula takes its library, SymPy or mpmath, first.
SMOOTH = {
    "({} + {})": lambda m, a, b: a + b,
    "({} - {})": lambda m, a, b: a - b,
    "({} * {})": lambda m, a, b: a * b,
    "({} / {})": lambda m, a, b: a / b,
    "({} ^ {})": lambda m, a, b: a**b,
    "(-{})": lambda m, a: -a,
    "({}**2)": lambda m, a: a**2,
    "({}**3)": lambda m, a: a**3,
    "({}**-1)": lambda m, a: 1 / a,
    "(-{}**2 - {} / 2 * 3)": lambda m, a, b: -(a**2) - b / 2 * 3,
    "sigmoid({})": _sigmoid,
    "(1/(1 + exp(-{})))": _sigmoid,
    "log(1 + exp({}))": lambda m, a: m.log(1 + m.exp(a)),
    "log(1 - sigmoid({}))": lambda m, a: -m.log(1 + m.exp(a)),
    "log(exp({}) + exp({}))": lambda m, a, b: m.log(m.exp(a) + m.exp(b)),
    "(exp({0}) / (exp({0}) + exp({1})))": lambda m, a, b: _sigmoid(m, a - b),
    "({0}*log(sigmoid({1})) + (1 - {0})*log(1 - sigmoid({1})))": lambda m, y, z: (
        -y * m.log(1 + m.exp(-z)) - (1 - y) * m.log(1 + m.exp(z))
    ),
    "silu({})": lambda m, a: a * _sigmoid(m, a),
    "gelu({})": lambda m, a: a * m.erfc(-a / m.sqrt(2)) / 2,
    "expm1({})": lambda m, a: m.exp(a) - 1,
    "log1p({})": lambda m, a: m.log(1 + a),
    "hypot({}, {})": lambda m, a, b: m.sqrt(a**2 + b**2),
    "atan2({}, {})": lambda m, a, b: m.atan2(a, b),
    **{
        f"{name}({{}})": lambda m, a, name=name: getattr(m, name)(a)
        for name in ("exp", "log", "sqrt", "erf", *ANGLES, *(f"a{angle}" for angle in ANGLES))
    },
}
KINKED = {
    "abs({})": lambda m, a: abs(a),
    "relu({})": lambda m, a: max(a, 0 * a),
    "max({}, {})": lambda m, a, b: max(a, b),
    "min({}, {})": lambda m, a, b: min(a, b),
    "cbrt({})": lambda m, a: m.sign(a) * m.cbrt(abs(a)),
    "elu({})": lambda m, a: a if a > 0 else m.exp(a) - 1,
    "clip({}, -1, 1)": lambda m, a: max(min(a, m.mpf(1)), m.mpf(-1)),
    "({} if {} > {} else {})": None,
}
ARITHMETIC = list(SMOOTH)[:4]


def random_tree(random, depth, forms):
    if depth == 0 or random.random() < 0.12:
        return random.choice([*NAMES, *NAMES, *NAMES, *NAMES, 0, 0.5, 1, 2, 3])
    form = random.choice(ARITHMETIC if random.random() < 0.4 else forms)
    count = 2 if "{0}" in form else form.count("{}")
    return form, [random_tree(random, depth - 1, forms) for _ in range(count)]


def as_text(tree):
    return tree[0].format(*map(as_text, tree[1])) if isinstance(tree, tuple) else str(tree)


def as_sympy(tree):
    if isinstance(tree, tuple):
        return SMOOTH[tree[0]](sympy, *map(as_sympy, tree[1]))
    return sympy.Symbol(tree) if tree in NAMES else sympy.Rational(tree)


def names_in(tree):
    return set().union(*map(names_in, tree[1])) if isinstance(tree, tuple) else {tree} & {*NAMES}


def precise_value(tree, point):
    """Raises ArithmeticError outside the domain, and where mpmath would take too long."""
    if not isinstance(tree, tuple):
        return mpmath.mpf(point.get(tree, tree))
    form, parts = tree
    if " if " in form:
        chosen = precise_value(parts[1], point) > precise_value(parts[2], point)
        return precise_value(parts[0 if chosen else 3], point)
    operands = [precise_value(part, point) for part in parts]
    if form not in ARITHMETIC and any(
        operand and abs(mpmath.mag(operand)) > 1100 for operand in operands
    ):
        raise ArithmeticError
    value = (SMOOTH | KINKED)[form](mpmath, *operands)
    if not isinstance(value, mpmath.mpf) or not mpmath.isfinite(value):
        raise ArithmeticError
    if value and abs(mpmath.mag(value)) > 1500:
        raise ArithmeticError
    return value


def true_slopes(tree, point, name):
    """The slopes on each side that is in the domain; empty if they cannot be had."""
    with mpmath.workprec(6000):
        step, slopes = mpmath.ldexp(abs(point[name]) or 1, -2300), []
        for side in (-step, step):
            try:
                moved = precise_value(tree, point | {name: point[name] + side})
                slopes.append(float((moved - precise_value(tree, point)) / side))
            except ArithmeticError:
                continue
        return slopes


def _fits_float64(tree, point):
    """Whether every part has a value, with the whole and its slopes in float64's range."""
    try:
        with mpmath.workprec(6000):
            value = float(precise_value(tree, point))
    except (ArithmeticError, ValueError):
        return False
    slopes = [slope for name in point for slope in true_slopes(tree, point, name)]
    return all(map(mpmath.isfinite, [value, *slopes]))


def harsh_point(random, names):
    """Extreme scales, zeros, ties and the edges of domains."""
    kind, shared = random.random(), random.choice(EDGES)

    def value():
        if kind < 0.3:
            return random.gauss(0, 2)
        if kind < 0.65:
            return random.choice([shared, random.choice(EDGES), random.gauss(0, 1)])
        return random.choice([1, 1, -1]) * 10 ** random.uniform(
            *random.choice([(-12, 12), (-200, 200)])
        )

    return {name: value() for name in sorted(names)}


def try_scalar_program(random):
    """The statuses that one random program gets. Asserts that none of them is wrong."""
    tree = random_tree(random, random.randint(1, 4), [*SMOOTH, *KINKED, *KINKED])
    text, point = as_text(tree), harsh_point(random, names_in(tree))
    try:
        style = random.choice(["function", "layer", "gate"])
        report = gradcli.differentiate(
            text,
            point,
            style=style,
            fuse=random.random() < 0.8,
            lines=random.choice(["gates", "compact"]),
        )
    except gradcli.GradError as error:
        assert not point or not _fits_float64(tree, point), f"{text} at {point}: {error}"
        return ["error"]
    for name, check in report.checks.items():
        if check.status == "undecided" or not (slopes := true_slopes(tree, point, name)):
            continue
        got, slack = float(check.backprop), 1e-9 * max(map(abs, slopes)) + 1e-300
        is_right = min(slopes) - slack <= got <= max(slopes) + slack
        case = f"{text} at {point}: d{name} = {got} is {check.status}; slopes {slopes}"
        if check.status in ("pass", "fail"):
            assert is_right == (check.status == "pass"), case
        if check.status == "fail":  # our own code is only wrong where ties mislead it
            assert "kink" in check.note, case
        if check.status in ("pass", "rounded"):
            assert min(slopes) - slack <= check.symbolic <= max(slopes) + slack, case
    if random.random() < 0.3:
        plant_gradients(text, point, report, random)
    return [check.status for check in report.checks.values()]
