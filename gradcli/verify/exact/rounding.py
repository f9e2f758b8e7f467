"""Tells rounding from a wrong formula, and rounding that matters from rounding that does not."""

import ast
from collections.abc import Callable
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.emit.module import Module
from gradcli.emit.run import Run, Runner, arguments, upstream
from gradcli.gates.templates import numpy_name
from gradcli.graph.nodes import Node
from gradcli.verify.exact import precise
from gradcli.verify.exact.precise import FUNCTIONS, each, lift, mp

_JITTER = 1e-3


class _Lifted(ast.NodeTransformer):
    """Keeps Python's own float arithmetic out of a module that runs in mpmath."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Div | ast.Pow):
            return _call(
                "__divide__" if isinstance(node.op, ast.Div) else "__power__", node.left, node.right
            )
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return _call("__literal__", node) if isinstance(node.value, float) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr in ("mean", "var", "std"):  # the entries may all be Python's whole numbers
            node.value = _call("__lift__", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        return ast.Assign(
            [node.target], ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        )


def _call(name: str, *parts: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(parts), [])


def _entrywise(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: each(function, *map(lift, operands))


def _stand_ins() -> dict[str, Any]:
    """`math`, `np` and the helpers that are particular to float64, in mpmath."""
    exp, log = FUNCTIONS["exp"], FUNCTIONS["log"]
    scalar = {
        **FUNCTIONS,
        "pow": precise.power,
        "hypot": mp.hypot,
        "log2": lambda a: log(a) / mp.ln2,
        "log10": lambda a: log(a) / mp.ln10,
        "cbrt": lambda a: mp.sign(a) * mp.cbrt(abs(a)),
        "copysign": lambda a, b: -abs(a) if b < 0 else abs(a),
        "sign": mp.sign,
    }
    functions = {name: _entrywise(function) for name, function in scalar.items()}
    constants = {"pi": +mp.pi, "e": +mp.e, "inf": mp.inf}
    linalg = SimpleNamespace(
        det=lambda a: precise.invert(a)[0],
        inv=lambda a: precise.invert(a)[1],
        solve=lambda a, b: precise.invert(a)[1] @ b,
        slogdet=lambda a: (functions["sign"](d := precise.invert(a)[0]), functions["log"](abs(d))),
        norm=lambda a, **options: functions["sqrt"](np.sum(a * a, **options)),
    )
    numpy = vars(np) | {numpy_name(name): function for name, function in functions.items()}
    numpy |= {"linalg": linalg, "vectorize": lambda function: function, "float64": object}
    numpy |= {name: partial(_made, getattr(np, name)) for name in ("zeros", "ones", "eye", "full")}
    return {
        "math": SimpleNamespace(**functions, **constants),
        "np": SimpleNamespace(**numpy | constants),
        "sigmoid": _entrywise(lambda a: 1 / (1 + exp(-a))),
        "as_arrays": lambda *values, ranks: values,
        "__lift__": lift,
        "__divide__": _entrywise(precise.divide),
        "__power__": _entrywise(precise.power),
    }


def _made(maker: Callable[..., Array], *given: Any, **options: Any) -> Any:
    return lift(maker(*given, **options))


class _Sizes(ast.NodeTransformer):
    """Rewrites backward lines so that no term cancels another."""

    def __init__(self, gradients: set[str]) -> None:
        self._gradients = gradients

    def visit_Assign(self, node: ast.Assign | ast.AugAssign) -> ast.stmt:
        node.value = _call("__size__", self.visit(node.value))
        return node

    visit_AugAssign = visit_Assign

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left = self.visit(node.left)
        right = node.right if isinstance(node.op, ast.Div | ast.Pow) else self.visit(node.right)
        if isinstance(node.op, ast.Pow):
            return node
        op = ast.Add() if isinstance(node.op, ast.Sub) else node.op
        return ast.BinOp(_call("__size__", left), op, _call("__size__", right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self.visit(node.operand) if isinstance(node.op, ast.USub) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.visit(node.func.value)
        node.args = list(map(self._if_carrying, node.args))
        return node

    def visit_Subscript(self, node: ast.expr) -> ast.expr:
        return node

    visit_Compare = visit_Subscript

    def _if_carrying(self, node: ast.expr) -> Any:
        names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        return self.visit(node) if names & self._gradients else node


class Rounding:
    def __init__(self, runner: Runner, module: Module, run: Run, bits: Callable[[], int]) -> None:
        self._runner, self._module, self._run, self._bits = runner, module, run, bits
        self._plan = run.plan

    @cached_property
    def exact(self) -> Run:
        """The same text, run in mpmath."""
        return self._in_mpmath(lift, self._bits())

    @cached_property
    def _blurred(self) -> Run:
        return self._in_mpmath(precise.blurred, self._bits() - precise.BLURRED_BITS)

    def slack(self, node: Node) -> Array:
        return precise.spread(self.exact.gradient(node), self._blurred.gradient(node))

    def _in_mpmath(self, literal: Callable[[float], Any], bits: int) -> Run:
        runner = Runner(
            self._plan, self._module, lambda tree: ast.fix_missing_locations(_Lifted().visit(tree))
        )
        inputs = zip(self._plan.program.inputs, arguments(self._plan), strict=True)
        with mp.workprec(bits):
            values = [value if node.kind == "integer" else lift(value) for node, value in inputs]
            stand_ins = _stand_ins() | {"__literal__": literal}
            return runner.run(values, lift(upstream(self._plan)), stand_ins)

    @cached_property
    def _is_spoiled_in_mpmath(self) -> bool:
        """As log(1 - sigmoid(z)) is, unfused, once z is in the thousands."""
        values = map(self.exact.value, self._plan.forward.stages)
        return not all(precise.is_finite(value).all() for value in values)

    def exact_value(self) -> tuple[Array, Array]:
        """The output in mpmath, and how far a right formula may be off even there."""
        output = self._plan.forward.stages[-1]
        exact = self.exact.value(output)
        if self._is_spoiled_in_mpmath:
            exact = np.full(output.shape, precise.NAN)
        return np.asarray(exact, float), precise.spread(exact, self._blurred.value(output))

    def exact_gradient(self, node: Node) -> Array:
        if self._is_spoiled_in_mpmath:
            return np.full(node.shape, precise.NAN)
        return np.asarray(self.exact.gradient(node))

    @cached_property
    def own_terms(self) -> dict[Node, Array]:
        """For each entry of each gradient, a size beside which to judge its rounding."""
        plan, run = self._plan, self._run
        lines = plan.backward.lines
        tree = _Sizes({line.target for line in lines}).visit(
            ast.parse("\n".join(line.code for line in lines))
        )
        variables: dict[str, Any] = run.variables | {"__size__": lambda value: abs(1.0 * value)}
        if "dout" in variables and plan.takes_upstream:
            variables["dout"] = abs(variables["dout"])
        terms = run.rerun(ast.fix_missing_locations(tree), variables)
        with np.errstate(all="ignore"):
            # Terms compound along a deep program, so they count only up to the function's own.
            pairs = ((run.value(stage), run.gradient(stage)) for stage in plan.forward.stages)
            largest = max([1.0, *(_finite(v * g).max() for v, g in pairs if g is not None)])
            # Near a minimum every term is small, but the gradient a little way off is not.
            nearby = [self._jittered(sign) for sign in (1, -1)]
            return {
                node: np.maximum(
                    np.minimum(_finite(terms.gradient(node)), largest),
                    100 * np.minimum(*(_finite(other.gradient(node)) for other in nearby)),
                )
                for node in plan.program.wrt
            }

    def _jittered(self, sign: int) -> Run:
        generator = np.random.default_rng(0)
        inputs = zip(self._plan.program.inputs, arguments(self._plan), strict=True)
        values = [
            value * (1 + sign * _JITTER * generator.uniform(0.5, 1.5, node.shape)[()])
            if node in self._plan.backward.gradients
            else value
            for node, value in inputs
        ]
        return self._runner.run(values, upstream(self._plan))

    def spoiled(self) -> str:
        """Names the first line whose float64 value is far from its exact one."""
        forward, backward = self._plan.forward.lines, self._plan.backward.lines
        last = {line.target: line for line in backward}
        for line in (*forward, *(line for line in backward if last[line.target] is line)):
            got, true = (np.asarray(run.evaluate(line.target)) for run in (self._run, self.exact))
            if not precise.is_finite(true).all():
                return self._run.raised or f"stage {line.number} has an infinite slope here"
            with np.errstate(all="ignore"):
                floats = true.astype(float)
                lost = (floats == 0) & (true != 0) | ~(abs(got - floats) <= 1e-6 * abs(floats))
                lost |= np.isinf(floats)
            if lost.any():
                at = np.unravel_index(np.argmax(lost), lost.shape)
                found, exact = (np.broadcast_to(value, lost.shape)[at] for value in (got, true))
                change = f"is {float(found) + 0:.6g}, not {_short(lift(exact))}"
                return f"float64 spoils stage {line.number}: {line.target} {change}"
        return self._run.raised or "float64 loses too many digits here"


def _short(number: Any) -> str:
    if number and abs(mp.mag(number)) > 1e6:
        return "a huge number" if abs(number) > 1 else "a tiny number"
    return str(mp.nstr(number, 6)).removesuffix(".0")


def _finite(value: Any) -> Array:
    return np.asarray(np.nan_to_num(np.abs(np.asarray(value, float)), nan=0.0, posinf=0.0))
