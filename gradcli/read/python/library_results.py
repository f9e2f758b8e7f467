"""The object that a library's call gives: whose array, of what type, and sharing what memory."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gradcli.graph.nodes import Node
from gradcli.read import libraries
from gradcli.read.python.imports import root_of
from gradcli.read.python.memory import TYPED_AS_LIST, VIEW_STEPS, Cell, new_cell
from gradcli.read.python.values import Items, all_whole, as_object, cells_in, library_of, plain

if TYPE_CHECKING:
    from gradcli.read.python.expression_walker import ExpressionWalker

_KEEP_WHOLE = VIEW_STEPS | {"array", "stack", "concatenate", "sum", "abs", "negative", "sign"}
_KEEP_WHOLE |= {"add", "subtract", "multiply", "power", "square", "maximum", "minimum", "where"}
_KEEP_WHOLE |= {"amax", "amin", "matmul", "outer", "einsum", "diag", "trace", "constant"}
_KEEP_WHOLE |= {"lookup"}
_KEEP_WHOLE |= {"pad", "windows", "roll", "tile", "repeat", "tril", "triu", "cumsum", "cumprod"}
_KEEP_WHOLE |= {"prod", "sort", "sort_by", "floor", "ceil", "rint"}
_FILL_IN_TYPE = frozenset(("full_like", "masked_fill", "pad"))
_CHOOSE_AN_OBJECT = frozenset(("max", "min", "builtins.max", "builtins.min"))
_GIVES_FLOATS = re.compile(
    r"float\d*|double|degrees|radians|deg2rad|rad2deg|exp2|exp10|fabs|linspace|tri|rint"
    r"|\w*norm|svdvals|eigvalsh"
)
_GIVES_WHOLE = re.compile(r"int\d*|long|randint|integers|arg(max|min|sort)")
_GIVES_ARRAY = re.compile(r"numpy\.(array|asarray|copy|where|(zeros|ones)(_like)?)")
_GIVES_NUMBER = re.compile(r"(.*\.)?item|float|math\..*|builtins\.(float|int|len)")


def through_library(
    walker: "ExpressionWalker",
    path: str,
    arguments: list[Any],
    keywords: dict[str, Any],
    compute: Callable[[list[Any], dict[str, Any]], Any],
) -> Any:
    """Compute on nodes, and give the result its memory. A member's path starts with its dot."""
    heap, dialect = walker.heap, walker.names.dialect
    values = [plain(heap, value) for value in arguments]
    options = {key: plain(heap, value) for key, value in keywords.items()}
    result = compute(values, options)
    given = (*arguments, *keywords.values())
    cells = cells_in(*given)
    dtypes = [each for each in (*values, *options.values()) if isinstance(each, libraries.Dtype)]
    dtype = options.get("dtype", values[-1] if path == ".astype" else next(iter(dtypes), None))
    source = next((value for value in given if isinstance(value, Cell)), None)
    if dtype is None and path.rpartition(".")[2] in _FILL_IN_TYPE and _would_round(given):
        raise heap.ops.error(
            "this array holds whole numbers, so the library would round what fills it; "
            "make it real, as in 1.0*h"
        )
    # A bare name shares memory as NumPy's function does.
    row = path.removeprefix(".") if "." in path else f"numpy.{path}"
    sharing = libraries.sharing(row, dialect, values)

    def hold(node: Node) -> Cell:
        is_whole = _is_whole(path.rpartition(".")[2], node, cells, dtype)
        cell = new_cell(node, _library(path, node, cells, dialect), is_whole)
        if not node.shape:
            is_copy = path in (".copy", ".astype") and source is not None and source.is_array
            cell.is_array = is_copy or bool(_GIVES_ARRAY.fullmatch(path))
        if path in _CHOOSE_AN_OBJECT and len(cells) > 1 and not node.shape:
            return heap.doubtful(cell, cells)
        if sharing == "new" or not (source and source.is_mutable) or cell.memory.library == "jax":
            return cell
        is_cast = node is not source.node or cell.is_whole != source.is_whole
        makes_real = source.is_whole and path in (".float", ".double")
        if makes_real or (sharing == "same" and is_cast):
            return cell
        if source.memory.library == TYPED_AS_LIST or isinstance(given[0], tuple | Items):
            return cell  # a list is copied into an array first
        if source.memory.library != cell.memory.library:
            return heap.doubtful(cell, [source])
        return heap.share(source, node, sharing)

    return as_object(result, hold)


def _would_round(given: tuple[Any, ...]) -> bool:
    fills = [cell for cell in cells_in(*given[1:]) if not cell.node.is_literal(0)]
    return all_whole(cells_in(*given[:1])) and not all_whole(fills)


def _library(path: str, node: Node, cells: list[Cell], dialect: str) -> str:
    """Whose array a call gives. Python's own numbers count as NumPy's, which never change."""
    if node.gate.name in ("size", "constant") and root_of(path) != "torch":
        return "numpy"
    if dialect == "torch" and _GIVES_NUMBER.fullmatch(path):
        return "numpy"
    if (root := root_of(path)) in ("numpy", "torch", "jax"):
        return root
    is_made = "." not in path and node.shape and not any(cell.node.shape for cell in cells)
    return dialect if is_made else library_of(cells)


def _is_whole(name: str, node: Node, cells: list[Cell], dtype: Any) -> bool:
    """Whether Python would keep a call's result in an integer type."""
    if isinstance(dtype, libraries.Dtype):
        return dtype.kind != "real"
    if isinstance(dtype, str):
        return not dtype.startswith(("f", "d", "s"))
    if _GIVES_FLOATS.fullmatch(name):
        return False
    if node.gate.name == "size" or _GIVES_WHOLE.fullmatch(name):
        return True
    if (
        name.endswith("_like")
        or name.startswith("new_")
        or any(node is cell.node for cell in cells[:1])
    ):
        return all_whole(cells[:1])
    return (node.gate.name in _KEEP_WHOLE or node.gate.result == "integer") and all_whole(cells)
