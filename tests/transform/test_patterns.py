"""Every pattern, from its own text: it applies, and it changes no value."""

import ast

import numpy as np
import pytest

from gradcli.gates import INPUT
from gradcli.graph.nodes import Graph, Node, evaluate
from gradcli.graph.patterns import PatternTable
from gradcli.graph.sizes import Sizes
from gradcli.transform.patterns import FUSING, SIMPLIFYING
from gradcli.transform.simplify import Simplifier

# Each pattern is tried on all of these: the shapes of a, b and c, and of any other name.
SHAPES = [
    ((3, 3), (3, 3), (3, 3)),
    ((), (3, 3), ()),
    ((), (3, 3), (3, 3)),
    ((3, 3), (), (3, 3)),
    ((3, 3), (3,), (3, 3)),
    ((3,), (3,), (3,)),
    ((), (), ()),
    ((1, 3), (3, 3), (3,)),
    ((3, 3), (3, 3), ()),
]
OPTIONS = {"axis": 1, "along": 1, "keepdims": True, "index": (None,), "add": True}
MOVES = {"index": (None,), "transpose": None, "expand_dims": 0, "squeeze": 0}
WITH_OPTIONS = {
    "index(-a)": "(-a)[0]",
    "reshape(-a)": "reshape(-a, shape=(-1,))",
    "expand_dims(-a)": "expand_dims(-a, axis=0)",
    "unbroadcast(-a)": "unbroadcast(-a, shape=())",
}


class _WithoutNames(ast.NodeTransformer):
    def visit_NamedExpr(self, node):
        return self.visit(node.value)


def instance(pattern, shapes, spread):
    """The pattern's text as a node, and a builder that knows its inputs."""
    tree = _WithoutNames().visit(ast.parse(pattern.example or pattern.text, mode="eval"))
    text, graph, generator = ast.unparse(tree), Graph(), np.random.default_rng(0)
    text = WITH_OPTIONS.get(text, text)
    inputs = {}
    for name in sorted({n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and not n.id[1:]}):
        shape = dict(zip("abc", shapes, strict=True)).get(name, (3, 3))
        value = generator.uniform(0.5, 1.5, shape) + (3 * np.eye(3) if shape == (3, 3) else 0)
        inputs[name] = Node(INPUT, (), {}, shape, name=name, value=value)
    sizes = Sizes(list(inputs.values()), (), lambda node: node.gate is INPUT)
    full = max(inputs.values(), key=lambda node: node.size, default=None)
    for node in inputs.values():
        if node.shape and node.shape == full.shape:
            sizes.declare_same(node, full)
    shape = spread or tuple(
        graph.size(full, axis) for axis in range(len(full.shape) if full else 0)
    )
    moved = MOVES.get(text.partition("(")[0])
    node = graph.expand(text, inputs | OPTIONS | {"shape": shape, "inner": shape, "moved": moved})
    return node, Simplifier(graph, sizes, lambda node: node.gate is INPUT, True)


@pytest.mark.parametrize(
    "pattern", [*FUSING.patterns, *SIMPLIFYING.patterns], ids=lambda pattern: pattern.text
)
def test_a_pattern_applies_to_its_own_text_and_keeps_its_value(pattern):
    applied = 0
    for shapes in SHAPES:
        for spread in [(), (3, 3), (1, 3)]:
            try:
                node, build = instance(pattern, shapes, spread)
                expected = evaluate(node)
            except ValueError:  # these shapes do not fit the text
                continue
            if result := build.replacement(node, PatternTable(pattern)):
                assert result.shape == node.shape
                assert np.allclose(evaluate(result), expected, rtol=1e-9, equal_nan=True)
                applied += bool(np.isfinite(expected).all())
    assert applied
