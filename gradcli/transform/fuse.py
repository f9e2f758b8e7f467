"""Finds sigmoids, softmaxes and their logarithms, however spelt, and makes each one gate."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from gradcli.gates import CONSTANT
from gradcli.gates.record import Slot
from gradcli.gates.reductions import FUSED
from gradcli.gates.shapes import axes_of
from gradcli.graph.nodes import Node
from gradcli.transform.rewrite import Rewrite

_MOST_TERMS = 16


def _inside(node: Node, gate: str) -> Node | None:
    return node.operands[0] if node.gate.name == gate else None


def _exponents(node: Node) -> list[Node | None] | None:
    """For a sum of exponentials, their exponents, with None for a term that is 1."""
    found: list[Node | None] = []
    pending = [node]
    while pending and len(found) + len(pending) <= _MOST_TERMS:
        term = pending.pop()
        if term.gate.name == "add":
            pending += reversed(term.operands)
        elif term.is_literal(1) or term.gate.name == "exp":
            found.append(_inside(term, "exp"))
        else:
            return None
    return found if len(found) > 1 and not pending and found.count(None) < 2 else None


def _one_minus(node: Node) -> Node | None:
    is_complement = node.gate.name == "subtract" and node.operands[0].is_literal(1)
    return node.operands[1] if is_complement else None


def _axes(node: Node) -> set[int]:
    return set(axes_of(node.options["axis"], len(node.operands[0].shape)))


def _reduction_of(node: Node, gate: str) -> Node | None:
    """The operand of a reduction whose result broadcasts back along the axes that it lost."""
    if node.gate.name != gate:
        return None
    lines_up = node.options["keepdims"] or _axes(node) == set(range(len(_axes(node))))
    return node.operands[0] if lines_up else None


def _unshifted(scores: Node, reduction: Node) -> Node:
    """The scores without a hand-written `- max(scores)`, which softmax does for itself."""
    if scores.gate.name == "subtract":
        raw, top = scores.operands
        if _reduction_of(top, "amax") is raw and _axes(top) >= _axes(reduction):
            return raw
    return scores


def _signed(node: Node) -> tuple[int, Node]:
    return (-1, node.operands[0]) if node.gate.name == "negative" else (1, node)


class Fuser(Rewrite):
    def __init__(self) -> None:
        super().__init__()
        # Minus signs in front of fused losses. Each moves outward until it meets the user's.
        self._loose: set[Node] = set()
        self._rules: dict[str, Callable[..., Node | None]] = {
            "add": lambda a, b: self._logistic_loss(a, b, 1),
            "subtract": self._subtract,
            "multiply": self._averaged,
            "divide": self._divide,
            "power": self._power,
            "log": self._log,
            "log1p": self._log1p,
            "index": self._index,
            "sum": self._sum,
        }

    def replacement(self, node: Node, operands: list[Node]) -> Node | None:
        if node.kind != "real" or node.fixed:
            return None
        rule = self._rules.get(node.gate.name)
        fused = rule(*operands, **node.options) if rule else None
        return fused or (self._move_sign(node, operands) if self._loose else None)

    def _minus(self, node: Node) -> Node:
        return self._cheaply_negated(node) or self.graph.add("negative", node)

    def _cheaply_negated(self, node: Node) -> Node | None:
        if node.gate is CONSTANT and node.value < 0:
            return self.graph.constant(-node.value)
        if node.gate.name in ("divide", "multiply") and not node.name:
            first, second = node.operands
            if first.gate.name in ("constant", "negative") and (
                flipped := self._cheaply_negated(first)
            ):
                return self.graph.add(node.gate.name, flipped, second)
        return _inside(node, "negative")

    def _loosely_negated(self, loss: Node) -> Node:
        node = self.graph.add("negative", loss)
        self._loose.add(node)
        return node

    def _move_sign(self, node: Node, operands: list[Node]) -> Node | None:
        name = node.gate.name
        at = next((i for i, operand in enumerate(operands) if operand in self._loose), None)
        if at is None or name not in ("negative", "sum", "mean", "multiply", "divide"):
            return None
        operands = [*operands[:at], operands[at].operands[0], *operands[at + 1 :]]
        if name == "negative":
            return operands[0]
        if len(operands) == 2 and (flipped := self._cheaply_negated(operands[1 - at])):
            operands[1 - at] = flipped
            return self.graph.add(name, *operands)
        return self._loosely_negated(self.graph.add(name, *operands, **node.options))

    def _averaged(self, a: Node, b: Node) -> Node | None:
        """(1/m) * sum(losses), so that its gradient reads (A - Y) / m."""
        for factor, total in ((a, b), (b, a)):
            sign, total = _signed(total)
            losses = _inside(total, "sum")
            if not losses or losses.gate not in FUSED or factor.name:
                continue
            if flipped := self._cheaply_negated(factor):
                sign, factor = -sign, flipped
            if factor.gate.name == "divide" and factor.operands[0].is_literal(1):
                mean = self.graph.add("divide", total, factor.operands[1])
                return mean if sign > 0 else self._loosely_negated(mean)
        return None

    def _log_of_sum(self, exponents: list[Node | None]) -> Node:
        terms = [exponent for exponent in exponents if exponent]
        total = reduce(lambda a, b: self.graph.add("logaddexp", a, b), terms)
        return self.graph.add("softplus", total) if None in exponents else total

    def _divide(self, top: Node, bottom: Node) -> Node | None:
        add, exponent = self.graph.add, _inside(top, "exp")
        if exponent and _reduction_of(bottom, "sum") is top:
            return add("softmax", _unshifted(exponent, bottom), axis=bottom.options["axis"])
        exponents = _exponents(bottom)
        if not exponents:
            return None
        if exponent and exponent in exponents:
            others = exponents.copy()
            others.remove(exponent)
            if others == [None]:
                return add("sigmoid", exponent)
            return add("sigmoid", add("subtract", exponent, self._log_of_sum(others)))
        if None not in exponents:
            return None
        gate = add("sigmoid", self._minus(self._log_of_sum([e for e in exponents if e])))
        return gate if top.is_literal(1) else add("multiply", top, gate)

    def _power(self, base: Node, exponent: Node) -> Node | None:
        return self._divide(self.graph.constant(1), base) if exponent.is_literal(-1) else None

    def _log1p(self, a: Node) -> Node | None:
        if exponent := _inside(a, "exp"):
            return self.graph.add("softplus", exponent)
        z = _inside(_inside(a, "negative") or a, "sigmoid")
        return self.graph.add("log_sigmoid", self._minus(z)) if z and _signed(a)[0] < 0 else None

    def _log(self, a: Node) -> Node | None:
        add = self.graph.add
        if exponents := _exponents(a):
            return self._log_of_sum(exponents)
        if z := _inside(a, "sigmoid"):
            return add("log_sigmoid", z)
        if z := _inside(_one_minus(a) or a, "sigmoid"):
            return add("log_sigmoid", self._minus(z))
        if z := _inside(a, "softmax"):
            return add("log_softmax", z, **a.options)
        if matrix := _inside(a, "det"):
            return add("logdet", matrix)
        if (terms := _inside(a, "sum")) and (z := _inside(terms, "exp")):
            return add("logsumexp", z, **a.options)
        if (probs := _inside(a, "index")) and (z := _inside(probs, "softmax")):
            picking = [add("log_softmax", z, **probs.options), *a.operands[1:]]
            return self._index(*picking, **a.options) or add("index", *picking, **a.options)
        return None

    def _index(self, array: Node, *keys: Node, index: tuple[Any, ...]) -> Node | None:
        """log_softmax(scores)[arange(n), labels]"""
        z = _inside(array, "log_softmax")
        if not z or len(z.shape) != 2 or _axes(array) != {1} or len(index) != 2:
            return None
        if [key.shape for key in keys] != [z.shape[:1]] * 2 or keys[0].gate.name != "arange":
            return None
        if len(keys[0].options["bounds"]) != 1 or not isinstance(index[1], Slot):
            return None
        probs = self.graph.add("softmax", z, **array.options)
        labels = Slot(3, index[1].value % z.shape[1])
        return self._loosely_negated(self.graph.add("label_loss", z, probs, *keys, labels=labels))

    def _sum(self, terms: Node, axis: Any, keepdims: bool) -> Node | None:
        """sum(targets * log_softmax(scores))"""
        sign, terms = _signed(terms)
        if terms.gate.name != "multiply":
            return None
        for targets, logs in (terms.operands, terms.operands[::-1]):
            inner_sign, targets = _signed(targets)
            z = _inside(logs, "log_softmax")
            if not z or targets.shape != z.shape or targets.kind != "real":
                continue
            same = set(axes_of(axis, len(z.shape))) == _axes(logs)
            if same or (axis is None and not keepdims):
                probs = self.graph.add("softmax", z, **logs.options)
                loss = self.graph.add(
                    "target_loss", z, targets, probs, **logs.options, keepdims=keepdims
                )
                total = loss if same else self.graph.add("sum", loss, axis=None, keepdims=False)
                return total if sign * inner_sign < 0 else self._loosely_negated(total)
        return None

    def _subtract(self, a: Node, b: Node) -> Node | None:
        if _reduction_of(b, "logsumexp") is a:
            return self.graph.add("log_softmax", _unshifted(a, b), axis=b.options["axis"])
        return self._logistic_loss(a, b, -1)

    def _logistic_loss(self, a: Node, b: Node, between: int) -> Node | None:
        """y*log(sigmoid(z)) + (1 - y)*log(sigmoid(-z)), in any order and with either sign."""
        first, second = _weighted_log(a), _weighted_log(b)
        if not first or not second or first[0] != between * second[0]:
            return None
        for (_, y, z), (_, rest, opposite) in ((first, second), (second, first)):
            complement = _one_minus(rest)
            matches = complement and y in (complement, _inside(complement, "to_float"))
            if complement and matches and self._minus(z) is opposite:
                loss = self.graph.add("logistic_loss", z, complement, self.graph.add("sigmoid", z))
                return loss if first[0] < 0 else self._loosely_negated(loss)
        return None


def _weighted_log(term: Node) -> tuple[int, Node, Node] | None:
    """For ±weight*log_sigmoid(z): the sign, the weight and z."""
    sign, term = _signed(term)
    if term.gate.name != "multiply":
        return None
    (left_sign, left), (right_sign, right) = map(_signed, term.operands)
    for weight, logarithm in ((left, right), (right, left)):
        if z := _inside(logarithm, "log_sigmoid"):
            return sign * left_sign * right_sign, weight, z
    return None
