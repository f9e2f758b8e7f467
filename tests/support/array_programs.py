"""Seeded random array programs, written so that plain NumPy can run the same text."""

import warnings

import numpy as np

import gradcli
from support.planting import plant_gradients

SHAPES = ["n", "m", "nm", "nm", "mn", "mk", "nn", "n1", "1m", "", "knm", "kmn"]
FORMS = [
    *["{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} @ {b}"] * 3,
    *["{a} / (1 + {b}**2)", "-{a}", "{a}**2", "2 * {a}", "np.tanh({a})", "np.sin({a})"],
    *["1 / (1 + np.exp(-{a}))", "np.log(1 + np.exp({a}))", "np.sqrt(1 + {a}**2)"],
    *["np.maximum({a}, {b})", "np.abs({a})", "({a} > 0) * {b}", "np.clip({a}, -0.5, 0.7)"],
    *["np.where({a} > 0, np.log({a}), {b})", "np.where({a} > {b}, {a}, 2.0)"],
    *["{c} * {a}", "{a} * {c}", "{c} - {a}", "{a}**{p}", "{c} / (1 + {a}**2)", "{a} / -1"],
    *["np.maximum({c}, {a})", "np.where({a} > 0, {c}, {b})", "2**{a}"],
    *["np.dot({a}, {b})", "np.outer({a}, {b})", "{a}.T", "{a}.ravel()", "{a}.reshape(-1, 1)"],
    *["{a}.reshape({a}.shape[0], -1)", "np.transpose({a}, (1, 2, 0))", "{a}.swapaxes(-1, -2)"],
    *["{a}.sum({r})", "np.mean({a}, {r})", "{a}.var({r})", "np.max({a}, {r})", "{a}.min({r})"] * 2,
    *["np.std({a}, {r})", "np.linalg.norm({a}, {r})", "{a} / len({a})", "{a} / {b}.size"],
    *["np.log(np.sum(np.exp({a}), {r}))", "np.exp({a}) / np.exp({a}).sum({r})"],
    "({b} * np.log(np.exp({a}) / np.exp({a}).sum(axis=-1, keepdims=True))).sum()",
    "np.log(np.exp({a}) / np.exp({a}).sum(axis=1, keepdims=True))[np.arange(len(i)), i]",
    "-np.mean({b} * np.log(1/(1 + np.exp(-{a}))) + (1 - {b}) * np.log(1 - 1/(1 + np.exp(-{a}))))",
    *["{a}[0]", "{a}[-1:]", "{a}[::-1]", "{a}[..., None]", "{a}[None]", "{a}[:, 0]", "{a}[i]"],
    *["{a}[..., i]", "{a}[[0, 0]]", "{a}[i, i]", "np.expand_dims({a}, 1)", "{a}[:, :1].squeeze(1)"],
    *["np.concatenate([{a}, {b}], axis={x})", "np.stack([{a}, {b}, {a}], axis={x})"],
    *["np.einsum('ij,jk->ik', {a}, {b})", "np.einsum('...j,j', {a}, {b})"],
    *["np.einsum('ii->i', {a})", "np.einsum('ij,k->k', {a}, {b})", "np.einsum('ii,i->', {a}, {b})"],
    *["np.trace({a})", "np.diag({a})", "np.linalg.det({a})", "{a} + np.ones({b}.shape)"],
    "np.linalg.inv({a} @ {a}.T + np.eye(len({a})))",
    "np.linalg.solve({a} @ {a}.T + np.eye(len({a})), {b})",
    "np.log(np.linalg.det({a} @ {a}.T + np.eye(len({a}))))",
    *["softmax({a}, axis={x})", "log_softmax({a}, axis={x})", "logsumexp({a}, {r})", "relu({a})"],
    *["cross_entropy({a}, i)", "bce(sigmoid({a}), {b})", "leaky_relu({a}, {b})", "elu({a}, {b})"],
    *["np.logaddexp({a}, {b})", "np.hypot({a}, {b})", "(1 + {a}**2)**{b}", "np.sign({a}) * {b}"],
    *["np.vstack([{a}, {b}])", "np.hstack([{a}, {b}])", "np.zeros_like({a}) + {b}"],
    *["np.where(({a} > 0) & ~({b} > 0), np.sqrt({a}), {b})", "{a}.std({r}, ddof=1)"],
]
LARGEST = 30  # beyond this, NumPy's log(1 + exp(-z)) is no oracle
REDUCTIONS = ["axis=None", "axis=0", "axis=-1", "axis=(0, 1)", "axis=1", "axis=(-1, 0)"]


def _logsumexp(z, **options):
    shifted = z - np.max(z, axis=options["axis"], keepdims=True)
    return np.max(z, **options) + np.log(np.sum(np.exp(shifted), **options))


def _log_softmax(z, axis):
    return z - _logsumexp(z, axis=axis, keepdims=True)


def _cross_entropy(scores, labels):
    if scores.shape[:-1] != labels.shape or scores.ndim != 2:
        raise ValueError
    return -_log_softmax(scores, -1)[np.arange(len(labels)), labels].mean()


FUNCTIONS = {
    "np": np,
    "logsumexp": _logsumexp,
    "log_softmax": _log_softmax,
    "cross_entropy": _cross_entropy,
    "softmax": lambda z, axis: np.exp(_log_softmax(z, axis)),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "bce": lambda p, y: -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)),
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z, slope: np.where(z > 0, z, slope * z),
    "elu": lambda z, scale: np.where(z > 0, z, scale * np.expm1(z)),
}


def numpy_value(lines, point, real=float):
    scope = FUNCTIONS | {n: np.asarray(v, int if n == "i" else real)[()] for n, v in point.items()}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec("\n".join(lines), scope)
    return np.asarray(scope[lines[-1].partition(" ")[0]])


def draw_point(generator, axes, sizes):
    point = {name: generator.standard_normal([sizes[x] for x in own]) for name, own in axes.items()}
    return point | {"i": generator.integers(0, min(sizes["n"], sizes["m"]), sizes["n"])}


def random_program(random, generator):
    """Lines that NumPy can run, the axes of their inputs, and a point."""
    axes = {name: random.choice(SHAPES) for name in "ABCD"}
    sizes = {"1": 1} | {axis: random.choice([1, 2, 2, 3, 3]) for axis in "nmk"}
    point, lines, names = draw_point(generator, axes, sizes), [], list(axes)
    wanted = random.randint(1, 5)
    while len(lines) < wanted:
        a, b = (names[-1] if lines else random.choice(names)), random.choice(names)
        a, b = (b, a) if lines and random.random() < 0.2 else (a, b)
        reduction = random.choice(REDUCTIONS) + random.choice(["", ", keepdims=True"])
        form = random.choice(FORMS)
        x, c, p = map(random.choice, ([0, -1, 1], [0, 1, -1, 0.1], [0, 1, 3]))
        line = f"t{len(lines)} = " + form.format(a=a, b=b, r=reduction, x=x, c=c, p=p)
        try:
            value = numpy_value([*lines, line], point)
        except (ValueError, IndexError, TypeError):
            continue
        if value.size <= 40 and value.ndim <= 4 and np.all(abs(value) < LARGEST):
            lines.append(line)
            names.append(line.partition(" ")[0])
    if random.random() < 0.5:
        lines.append(f"f = np.{random.choice(['sum', 'mean'])}({names[-1]})")
    return lines, axes, sizes, point


def _agrees_with_numpy(lines, point, upstream, value, gradients, generator):
    expected = numpy_value(lines, point)
    assert np.shape(value) == expected.shape
    # As typed, log(1 - sigmoid(z)) loses digits in float64 that the fused gate keeps.
    real = float if np.allclose(value, expected, rtol=1e-7, atol=1e-7) else np.longdouble
    assert np.allclose(value, numpy_value(lines, point, real), rtol=1e-7, atol=1e-7)
    for name, gradient in gradients.items():
        assert np.shape(gradient) == point[name].shape, name
        along = generator.standard_normal(point[name].shape)

        def loss(step, name=name, along=along):
            moved = point | {name: point[name] + step * along}
            return np.sum(numpy_value(lines, moved, real) * upstream)

        coarse, fine = ((loss(step) - loss(-step)) / (2 * step) for step in (1e-5, 1e-6))
        if abs(coarse - fine) < 1e-6 * (1 + abs(fine)):  # no kink lies within the steps
            assert abs(np.sum(gradient * along) - fine) < 1e-5 * (1 + abs(fine)), name


def _run_emitted(report, style, point, upstream):
    module = {}
    exec(report.code, module)
    values = [point[each.name] for each in report.inputs]
    before = [np.copy(value) for value in (*values, upstream)]
    if style == "function":
        value, *gradients = module["value_and_grad"](
            *values, *[upstream] * (np.ndim(report.value) > 0)
        )
    else:
        value, cache = module["forward"](*values)
        gradients = module["backward"](upstream, cache)
        gradients = gradients if len(report.checks) > 1 else [gradients]
    arrays = [*values, upstream, *gradients]
    assert all(np.array_equal(old, new) for old, new in zip(before, arrays, strict=False))
    for at, gradient in enumerate(gradients, len(before)):
        assert not np.ndim(gradient) or not any(np.shares_memory(gradient, a) for a in arrays[:at])
    return value, dict(zip(report.checks, gradients, strict=True))


def try_array_program(random):
    """The statuses that one random program gets. Asserts that nothing about it is wrong."""
    generator = np.random.default_rng(random.getrandbits(32))
    lines, axes, sizes, point = random_program(random, generator)
    text, style = "\n".join(lines), random.choice(["function", "layer"])
    used = [name for name in "ABCD" if name in text]
    given = [*used, *["i"] * ("i]" in text or ", i)" in text)]
    wrt = random.sample(used, random.randint(1, len(used)))
    is_harsh = random.random() < 0.25
    if is_harsh:  # ties, zeros and extreme scales
        scale = random.choice([1, 1, 1e-9, 1e9, 500])
        point |= {name: np.round(point[name]) * scale for name in used}
    options = {
        "fuse": random.random() < 0.8,
        "lines": random.choice(["gates", "compact", "compact"]),
    }
    listed = {name: point[name].tolist() for name in given}
    case = f"{text!r} at {listed}, wrt={wrt}, {style}, {options}"
    try:
        try:
            at = {name: point[name] for name in given}
            report = gradcli.differentiate(text, at, wrt, style=style, **options)
        except gradcli.GradError as error:
            assert is_harsh or "needs an array" in error.message, error
            return ["error"]
        for check in report.checks.values():
            assert check.status != "fail" or "kink" in check.note
            may_lose_digits = (
                is_harsh or "det(" in text or ("**2)**" in text and "spoils" in check.note)
            )
            assert may_lose_digits or check.status != "undecided", check.note
        if random.random() < 0.3:
            plant_gradients(text, at, report, random)
        if not is_harsh:
            _compare_at_all_sizes(report, style, lines, axes, sizes, point, random, generator)
    except Exception as error:
        raise AssertionError(f"{case}: {error!r}") from error
    return [check.status for check in report.checks.values()]


def _compare_at_all_sizes(report, style, lines, axes, sizes, point, random, generator):
    other = {axis: random.choice([1, 2, 3, 4]) for axis in "nmk"}
    points = [point, draw_point(generator, axes, sizes | other)]
    points.append(draw_point(generator, axes, sizes | other | {"1": random.choice([1, 2])}))
    points[-1] |= {n: v[:1] for n, v in points[-1].items() if v.ndim and random.random() < 0.3}
    for each in points:
        try:
            expected = numpy_value(lines, each)
        except (ValueError, IndexError):
            continue
        stages = (numpy_value(lines[:count], each) for count in range(1, len(lines) + 1))
        if not all(np.all(abs(stage) < LARGEST) for stage in stages):
            continue
        upstream = generator.standard_normal(expected.shape) if expected.ndim else np.array(1.0)
        try:
            value, gradients = _run_emitted(report, style, each, upstream)
        except ValueError:
            assert each is not point
        else:
            _agrees_with_numpy(lines, each, upstream, value, gradients, generator)
