"""The random programs' Hessians, Hessian products and Jacobians, beside oracles of their own."""

import itertools

import mpmath
import numpy as np

import gradcli
from support.array_programs import LARGEST, draw_point, numpy_value, random_program
from support.scalar_programs import (
    KINKED,
    SMOOTH,
    as_text,
    harsh_point,
    names_in,
    precise_value,
    random_tree,
)


def _true_curvatures(tree, point, first, second):
    """Second differences into each quadrant that is in the domain."""
    found = []
    with mpmath.workprec(9000):
        steps = [mpmath.ldexp(abs(point[name]) or 1, -2300) for name in (first, second)]
        for signs in itertools.product((1, -1), repeat=2):
            a, b = signs[0] * steps[0], signs[1] * steps[1] / 1024

            def value(i, j, a=a, b=b):
                moved = {name: mpmath.mpf(number) for name, number in point.items()}
                moved[first] += i * a
                moved[second] += j * b
                return precise_value(tree, moved)

            try:
                found.append(float((value(2, 1) - value(2, 0) - value(1, 1) + value(1, 0)) / a / b))
            except (ArithmeticError, ValueError):
                continue
    return found


def _assert_no_false_fail(report):
    for name, check in report.matrices.items():
        is_excused = "ties" in check.note or any(c.status == "fail" for c in report.checks.values())
        assert check.status != "fail" or is_excused, f"{name}: {check.note}"


def try_scalar_hessian(random):
    """The statuses that one program's matrices get. Asserts that none of them is wrong."""
    tree = random_tree(random, random.randint(1, 3), [*SMOOTH, *KINKED])
    text, point = as_text(tree), harsh_point(random, names_in(tree))
    options = {"fuse": random.random() < 0.8, "hessian": True, "jacobian": True}
    try:
        try:
            report = gradcli.differentiate(text, point, **options)
        except gradcli.GradError:
            return ["error"]
        _assert_no_false_fail(report)
        if report.matrices["hessian"].status == "pass":
            for (i, first), (j, second) in itertools.product(enumerate(report.checks), repeat=2):
                for true in _true_curvatures(tree, point, first, second):
                    got = report.hessian[i, j]
                    assert abs(got - true) <= 1e-9 * abs(true) + 1e-300, (first, second, got, true)
    except Exception as error:
        raise AssertionError(f"{text!r} at {point}, {options}: {error!r}") from error
    return [check.status for check in report.matrices.values()]


def _compare_with_numpy(report, lines, point, generator):
    """Each emitted function, along random directions, beside differences of NumPy's value."""
    module, wanted = {}, list(report.checks)
    exec(report.code, module)
    values = [point[each.name] for each in report.inputs]
    before = [np.copy(value) for value in values]
    sizes = [point[name].size for name in wanted]
    u, v = generator.standard_normal((2, sum(sizes)))

    def value(step):
        parts = zip(wanted, np.split(step, np.cumsum(sizes)[:-1]), strict=True)
        moved = {name: point[name] + part.reshape(point[name].shape) for name, part in parts}
        return numpy_value(lines, point | moved).ravel()

    def assert_near(got, difference, steps):
        coarse, fine = map(difference, steps)
        if np.allclose(coarse, fine, rtol=1e-5, atol=1e-5):  # no kink lies within the steps
            assert np.shape(got) == np.shape(fine) and np.allclose(got, fine, rtol=1e-4, atol=1e-4)

    def mixed(h):
        corners = itertools.product((1, -1), repeat=2)
        return sum(a * b * value(h * (a * u + b * v))[0] for a, b in corners) / (4 * h * h)

    jacobian = module["jacobian"](*values)
    assert_near(jacobian @ v, lambda h: (value(h * v) - value(-h * v)) / (2 * h), (1e-5, 1e-6))
    if "hessian" in module:
        assert_near(u @ module["hessian"](*values) @ v, mixed, (3e-4, 1e-4))
        assert_near(u @ module["hessp"](*values, v), mixed, (3e-4, 1e-4))
    assert all(map(np.array_equal, before, values))


def _runs_at(report, lines, point):
    """Whether NumPy is an oracle there, and the gradient's own code takes those sizes."""
    module = {}
    exec(report.code, module)
    try:
        stages = [numpy_value(lines[:count], point) for count in range(1, len(lines) + 1)]
        upstream = [np.ones(stages[-1].shape)] if np.ndim(report.value) else []
        module["value_and_grad"](*(point[each.name] for each in report.inputs), *upstream)
    except (ValueError, IndexError):
        return False
    return all(np.all(abs(stage) < LARGEST) for stage in stages)


def try_array_matrices(random):
    """The statuses that one program's matrices get. Asserts that nothing about them is wrong."""
    generator = np.random.default_rng(random.getrandbits(32))
    lines, axes, sizes, point = random_program(random, generator)
    if numpy_value(lines, point).ndim and random.random() < 0.5:
        lines.append(f"g = np.sum(np.sin({lines[-1].partition(' ')[0]}))")
    text = "\n".join(lines)
    used = [name for name in "ABCD" if name in text]
    wrt, is_harsh = random.sample(used, random.randint(1, len(used))), random.random() < 0.2
    if is_harsh:  # ties and zeros
        point |= {name: np.round(point[name]) for name in used}
    at = {name: point[name] for name in [*used, *["i"] * ("i]" in text or ", i)" in text)]}
    options = {"fuse": random.random() < 0.8, "hessian": not numpy_value(lines, point).ndim}
    try:
        try:
            report = gradcli.differentiate(text, at, wrt, jacobian=True, **options)
        except gradcli.GradError as error:
            assert is_harsh or "needs an array" in error.message, error
            return ["error"]
        _assert_no_false_fail(report)
        if not is_harsh and all(check.status == "pass" for check in report.checks.values()):
            for name, check in report.matrices.items():
                may_lose_digits = "det(" in text or "spoils" in check.note
                assert may_lose_digits or check.status != "undecided", f"{name}: {check.note}"
            other = sizes | {axis: random.choice([1, 2, 3, 4]) for axis in "nmk"}
            for each in (point, draw_point(generator, axes, other)):
                if _runs_at(report, lines, each):
                    _compare_with_numpy(report, lines, each, generator)
    except Exception as error:
        listed = {name: value.tolist() for name, value in at.items()}
        raise AssertionError(f"{text!r} at {listed}, wrt={wrt}, {options}: {error!r}") from error
    return [check.status for check in report.matrices.values()]
